//! Clocks, workers and statistics. Times are seconds.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use pupca_tests::in_parallel;

pub fn timed<T>(job: impl FnOnce() -> T) -> (f64, T) {
    let started = Instant::now();
    let result = job();
    (started.elapsed().as_secs_f64(), result)
}

/// Runs `job` for each number below `count`, `workers` at a time, and returns the results in order.
pub fn shared_out<T: Send>(workers: usize, count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let work = |_| {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        numbers.take_while(|&number| number < count).map(|number| (number, job(number))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = in_parallel(workers, work).into_iter().flatten().collect();
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The smallest sample that `share` of them do not exceed.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share).ceil() as usize - 1]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

pub fn worst(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 1.0)
}
