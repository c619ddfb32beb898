// The twin of benchmarks/fan_out.c.
package main

import (
	"context"
	"sync"
	"time"
)

const (
	backEnds     = 8
	hangsOneIn   = 200
	spacing      = 100 * time.Microsecond
	leastService = 200 * time.Microsecond
	timeout      = 10 * time.Millisecond
)

func callBackEnd(ctx context.Context, call int) (uint64, error) {
	answer := rnd(call)
	service := leastService + time.Duration(answer%uint64(time.Millisecond))
	if call%(hangsOneIn*backEnds) == 0 {
		service = time.Hour
	}
	timer := time.NewTimer(service)
	defer timer.Stop()
	select {
	case <-timer.C:
		return answer, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func serveRequest(request int, due time.Time) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var answers [backEnds]uint64
	var errs [backEnds]error
	var calls sync.WaitGroup
	for i := range backEnds {
		calls.Go(func() { answers[i], errs[i] = callBackEnd(ctx, request*backEnds+i) })
	}
	calls.Wait()
	latency := time.Since(due)
	for i := range backEnds {
		if errs[i] != nil {
			check(latency >= timeout)
		} else {
			check(answers[i] == rnd(request*backEnds+i))
		}
	}
	return latency
}

func fanOut() {
	latencies := newSlots()
	before := cpu()
	origin := time.Now().Add(100 * time.Millisecond)
	var requests sync.WaitGroup
	for request := range n {
		jitter := time.Duration(rnd(request) % uint64(spacing))
		due := origin.Add(time.Duration(request)*spacing + jitter)
		time.Sleep(time.Until(due))
		requests.Go(func() { latencies[request] = int64(serveRequest(request, due)) })
	}
	requests.Wait()
	reportLatency(latencies, cpu()-before)
}
