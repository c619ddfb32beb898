// The Go runtime as a peer. README.md defines the workloads.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var n, threads int

func check(ok bool) {
	if !ok {
		fmt.Fprintln(os.Stderr, "wrong result")
		os.Exit(1)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return v
}

func report(value float64, unit, extra string) {
	fmt.Printf(`{"peer":"go","workload":%q,"n":%d,"threads":%d,"value":%.2f,"unit":%q%s}`+"\n",
		os.Args[1], n, threads, value, unit, extra)
}

// twice reports the second pass; the first is the warm-up.
func twice(ops int, unit string, pass func() time.Duration) {
	pass()
	report(float64(pass())/float64(ops), unit, "")
}

func reportLatency(s []int64, used time.Duration) {
	slices.Sort(s)
	check(s[0] >= 0)
	report(float64(s[n*99/100])/1e3, "us p99",
		fmt.Sprintf(`,"p50":%.2f,"p90":%.2f,"p999":%.2f,"cpu_ms":%.2f`, float64(s[n/2])/1e3,
			float64(s[n*9/10])/1e3, float64(s[n*999/1000])/1e3, float64(used)/1e6))
}

func cpu() time.Duration {
	var u syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &u) == nil)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func statusBytes(key string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), key)
	return 1024 * must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

func rnd(i int) uint64 {
	x := uint64(i+1) * 0x9E3779B97F4A7C15
	x = (x ^ x>>32) * 0x9E3779B97F4A7C15
	return x ^ x>>32
}

func newSlots() []int64 { return slices.Repeat([]int64{-1}, n) }

func checkSlots(slots []int64) {
	for i, v := range slots {
		check(v == int64(i+1))
	}
}

// outside makes the caller a thread of its own, beside THREADS workers.
// Go has no real non-worker thread: running Go code always takes a P.
func outside() {
	runtime.GOMAXPROCS(threads + 1)
	runtime.LockOSThread()
}

func spawn() time.Duration {
	slots := newSlots()
	var wg sync.WaitGroup
	start := time.Now()
	wg.Add(n)
	for i := range n {
		go func() {
			slots[i] = int64(i + 1)
			wg.Done()
		}()
	}
	wg.Wait()
	took := time.Since(start)
	checkSlots(slots)
	return took
}

func fibValue(k int) int {
	a, b := 0, 1
	for range k {
		a, b = b, a+b
	}
	return a
}

type join struct {
	sync.WaitGroup
	value int
}

func fib(k int) int {
	if k < 2 {
		return k
	}
	child := new(join)
	child.Add(1)
	go func() {
		child.value = fib(k - 1)
		child.Done()
	}()
	inline := fib(k - 2)
	child.Wait()
	return child.value + inline
}

func skynet(base, size int) int {
	if size == 1 {
		return base
	}
	var wg sync.WaitGroup
	var parts [10]int
	wg.Add(10)
	for i := range 10 {
		go func() {
			parts[i] = skynet(base+i*(size/10), size/10)
			wg.Done()
		}()
	}
	wg.Wait()
	sum := 0
	for _, p := range parts {
		sum += p
	}
	return sum
}

func computes(want int, f func() int) func() time.Duration {
	return func() time.Duration {
		start := time.Now()
		check(f() == want)
		return time.Since(start)
	}
}

// sumOf runs f(0) to f(tasks-1) as goroutines and adds up their results.
func sumOf(tasks int, f func(int) int) int {
	var wg sync.WaitGroup
	var sum atomic.Int64
	for t := range tasks {
		wg.Go(func() { sum.Add(int64(f(t))) })
	}
	wg.Wait()
	return int(sum.Load())
}

func yield() int {
	return sumOf(100, func(int) (count int) {
		for range n {
			runtime.Gosched()
			count++
		}
		return
	})
}

func pingpong() (v int) {
	ping, pong := make(chan int), make(chan int)
	go func() {
		for x := range ping {
			pong <- x + 1
		}
	}()
	for range n {
		ping <- v
		v = <-pong
	}
	close(ping)
	return
}

func timerChurn() time.Duration {
	timers := make([]*time.Timer, n)
	var fired atomic.Int64
	callback := func() { fired.Add(1) }
	start := time.Now()
	stopped := sumOf(2, func(t int) (count int) {
		lo, hi := t*n/2, (t+1)*n/2
		for i := lo; i < hi; i++ {
			timers[i] = time.AfterFunc(time.Duration(1000+rnd(i)%59000)*time.Millisecond, callback)
		}
		for _, timer := range timers[lo:hi] {
			if timer.Stop() {
				count++
			}
		}
		return
	})
	took := time.Since(start)
	time.Sleep(50 * time.Millisecond)
	check(stopped+int(fired.Load()) == n)
	return took
}

func timerFire() {
	slots := newSlots()
	var wg sync.WaitGroup
	wg.Add(n)
	used, start := cpu(), time.Now()
	for i := range n {
		time.AfterFunc(time.Second+time.Duration(rnd(i)%1e9)-time.Since(start), func() {
			slots[i] = int64(i + 1)
			wg.Done()
		})
	}
	wg.Wait()
	used = cpu() - used
	checkSlots(slots)
	report(float64(used)/float64(n), "cpu ns/timer", "")
}

func timerLate() {
	late := newSlots()
	var wg sync.WaitGroup
	wg.Add(n)
	used, start := cpu(), time.Now()
	for i := range n {
		due := 100*time.Millisecond + time.Duration(rnd(i)%2e9)
		time.AfterFunc(due-time.Since(start), func() {
			late[i] = int64(time.Since(start) - due)
			wg.Done()
		})
	}
	wg.Wait()
	reportLatency(late, cpu()-used)
}

func sleepers() {
	var wg sync.WaitGroup
	var started, finished atomic.Int64
	before, used := statusBytes("VmRSS:"), cpu()
	wg.Add(n)
	for range n {
		go func() {
			started.Add(1)
			time.Sleep(time.Second)
			for started.Load() < int64(n) {
				time.Sleep(time.Second)
			}
			finished.Add(1)
			wg.Done()
		}()
	}
	wg.Wait()
	used = cpu() - used
	check(finished.Load() == int64(n))
	report((statusBytes("VmHWM:")-before)/float64(n), "bytes/task",
		fmt.Sprintf(`,"cpu_ns":%.2f`, float64(used)/float64(n)))
}

func cancel() time.Duration {
	ctx, stop := context.WithCancel(context.Background())
	slots := newSlots()
	var wg sync.WaitGroup
	var started atomic.Int64
	wg.Add(n)
	for i := range n {
		go func() {
			timer := time.NewTimer(time.Hour)
			started.Add(1)
			select {
			case <-timer.C:
			case <-ctx.Done():
				timer.Stop()
				slots[i] = int64(i + 1)
			}
			wg.Done()
		}()
	}
	for started.Load() < int64(n) {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(100 * time.Millisecond)
	start := time.Now()
	stop()
	wg.Wait()
	took := time.Since(start)
	checkSlots(slots)
	return took
}

func wake() {
	latency := newSlots()
	var wg sync.WaitGroup
	wg.Add(n)
	time.Sleep(100 * time.Millisecond)
	used := cpu()
	for i := range n {
		// A system call, because time.Sleep would hand this thread's P to the new task.
		pause := syscall.Timespec{Nsec: 1e6}
		for syscall.Nanosleep(&pause, &pause) == syscall.EINTR {
		}
		sent := time.Now()
		go func() {
			latency[i] = int64(time.Since(sent))
			wg.Done()
		}()
	}
	wg.Wait()
	reportLatency(latency, cpu()-used)
}

func echo() time.Duration {
	listener := must(net.Listen("tcp4", "127.0.0.1:0"))
	defer listener.Close()
	var clients [100]net.Conn
	for c := range clients {
		clients[c] = must(net.Dial("tcp4", listener.Addr().String()))
		defer clients[c].Close()
		server := must(listener.Accept())
		go func() {
			defer server.Close()
			buf := make([]byte, 64)
			for {
				got, err := server.Read(buf)
				if err != nil {
					return
				}
				must(server.Write(buf[:got]))
			}
		}()
	}
	start := time.Now()
	check(n == sumOf(100, func(c int) (count int) {
		out, in := make([]byte, 64), make([]byte, 64)
		for i := c * n / 100; i < (c+1)*n/100; i++ {
			for k := range out {
				out[k] = byte(i)
			}
			must(clients[c].Write(out))
			must(io.ReadFull(clients[c], in))
			check(bytes.Equal(in, out))
			count++
		}
		return
	}))
	return time.Since(start)
}

func main() {
	if len(os.Args) == 4 {
		n, _ = strconv.Atoi(os.Args[2])
		threads, _ = strconv.Atoi(os.Args[3])
	}
	if n < 1 || threads < 1 {
		fmt.Fprintln(os.Stderr, "usage: go WORKLOAD N THREADS")
		os.Exit(2)
	}
	runtime.GOMAXPROCS(threads)
	switch os.Args[1] {
	case "spawn":
		twice(n, "ns/task", spawn)
	case "submit":
		outside()
		twice(n, "ns/task", spawn)
	case "fib":
		if n < 2 {
			os.Exit(2)
		}
		twice(fibValue(n+1)-1, "ns/spawn", computes(fibValue(n), func() int { return fib(n) }))
	case "skynet":
		if strings.TrimRight(strconv.Itoa(n), "0") != "1" {
			os.Exit(2)
		}
		twice((10*n-1)/9, "ns/task", computes(n*(n-1)/2, func() int { return skynet(0, n) }))
	case "yield":
		twice(100*n, "ns/yield", computes(100*n, yield))
	case "pingpong":
		twice(n, "ns/round trip", computes(n, pingpong))
	case "timer_churn":
		twice(n, "ns/timer", timerChurn)
	case "timer_fire":
		timerFire()
	case "timer_late":
		timerLate()
	case "sleepers":
		sleepers()
	case "cancel":
		twice(n, "ns/task", cancel)
	case "wake":
		outside()
		wake()
	case "echo":
		twice(n, "ns/round trip", echo)
	case "fan_out":
		fanOut()
	default:
		os.Exit(3)
	}
}
