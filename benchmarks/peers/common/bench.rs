//! Shared by the Rust peers: command line, clocks, random numbers, output.
#![allow(dead_code)]
use std::process::exit;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

pub struct Bench {
    pub peer: &'static str,
    pub workload: String,
    pub n: usize,
    pub threads: usize,
}

impl Bench {
    pub fn parse(peer: &'static str) -> Bench {
        let args: Vec<String> = std::env::args().collect();
        let number = |i: usize| args[i].parse().unwrap_or(0);
        if args.len() != 4 || number(2) == 0 || number(3) == 0 {
            eprintln!("usage: {peer} WORKLOAD N THREADS");
            exit(2);
        }
        Bench { peer, workload: args[1].clone(), n: number(2), threads: number(3) }
    }

    pub fn report(&self, value: f64, unit: &str, extra: &str) {
        println!(
            r#"{{"peer":"{}","workload":"{}","n":{},"threads":{},"value":{value:.2},"unit":"{unit}"{extra}}}"#,
            self.peer, self.workload, self.n, self.threads
        );
    }

    /// `pass` returns its elapsed time; the first call is the warm-up.
    pub fn twice(&self, ops: usize, unit: &str, mut pass: impl FnMut() -> Duration) {
        pass();
        self.report(pass().as_nanos() as f64 / ops as f64, unit, "");
    }

    pub fn report_latency(&self, samples: &[AtomicI64], cpu: Duration) {
        let mut s: Vec<i64> = samples.iter().map(|x| x.load(Relaxed)).collect();
        s.sort_unstable();
        check(s[0] >= 0);
        let [p50, p90, p99, p999] = [500, 900, 990, 999].map(|k| s[s.len() * k / 1000] as f64 / 1e3);
        let cpu_ms = cpu.as_secs_f64() * 1e3;
        let extra = format!(r#","p50":{p50:.2},"p90":{p90:.2},"p999":{p999:.2},"cpu_ms":{cpu_ms:.2}"#);
        self.report(p99, "us p99", &extra);
    }
}

pub fn check(ok: bool) {
    if !ok {
        eprintln!("wrong result");
        exit(1);
    }
}

pub fn cpu() -> Duration {
    let mut t = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut t) };
    Duration::new(t.tv_sec as u64, t.tv_nsec as u32)
}

pub fn status_bytes(key: &str) -> f64 {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = text.lines().find(|l| l.starts_with(key)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0
}

pub fn rnd(i: usize) -> u64 {
    let x = (i as u64 + 1).wrapping_mul(0x9E3779B97F4A7C15);
    let x = (x ^ (x >> 32)).wrapping_mul(0x9E3779B97F4A7C15);
    x ^ (x >> 32)
}
pub fn churn_delay(i: usize) -> Duration {
    Duration::from_millis(1000 + rnd(i) % 59_000)
}
pub fn fire_delay(i: usize) -> Duration {
    Duration::from_nanos(1_000_000_000 + rnd(i) % 1_000_000_000)
}
pub fn late_delay(i: usize) -> Duration {
    Duration::from_nanos(100_000_000 + rnd(i) % 2_000_000_000)
}

pub fn fib_value(n: usize) -> usize {
    (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0
}
pub fn fib_spawns(n: usize) -> usize {
    if n < 2 {
        exit(2);
    }
    fib_value(n + 1) - 1
}
pub fn skynet_tasks(n: usize) -> usize {
    if 10usize.pow(n.ilog10()) != n {
        exit(2);
    }
    (10 * n - 1) / 9
}

/// Slots start at -1, so one that is never written fails its check.
pub fn new_slots(n: usize) -> &'static [AtomicI64] {
    Vec::leak((0..n).map(|_| AtomicI64::new(-1)).collect())
}
pub fn check_slots(slots: &[AtomicI64]) {
    check(slots.iter().zip(1..).all(|(s, want)| s.load(Relaxed) == want));
}
