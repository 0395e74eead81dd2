//! Spreading a long scan over several cores, in order, and without reading far past what its caller takes.

use rayon::prelude::*;
use std::sync::LazyLock;

/// The most rows in hand at a time. A scan that ends within its first batch stays on the caller's thread.
const MAX_BATCH: usize = 2048;
/// One thread fetches the rows, and it can feed about three more.
const MAX_THREADS: usize = 4;

static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started")
});

/// `rows.filter_map(pick)`, for a caller that needs at least `wanted` rows.
pub(super) fn filter_map<R: Send, T: Send>(
    rows: impl Iterator<Item = R> + Send,
    wanted: usize,
    pick: impl Fn(R) -> Option<T> + Sync,
) -> impl Iterator<Item = T> {
    let (mut rows, mut ahead) = (rows.fuse(), None);
    let mut inline = wanted.min(MAX_BATCH);
    let mut picked = Vec::new().into_iter();
    std::iter::from_fn(move || {
        while inline > 0 {
            inline -= 1;
            if let Some(item) = pick(rows.next()?) {
                return Some(item);
            }
        }
        loop {
            if let Some(item) = picked.next() {
                return Some(item);
            }
            let mut fetch = || rows.by_ref().take(MAX_BATCH).collect::<Vec<_>>();
            let batch = Some(ahead.take().unwrap_or_else(&mut fetch)).filter(|batch| !batch.is_empty())?;
            let (next, items) = POOL.join(fetch, || batch.into_par_iter().filter_map(&pick).collect::<Vec<_>>());
            (ahead, picked) = (Some(next), items.into_iter());
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_picks_the_same_rows_in_the_same_order() {
        for length in [0, 1, MAX_BATCH - 1, MAX_BATCH, MAX_BATCH + 1, 3 * MAX_BATCH, 5 * MAX_BATCH + 7] {
            for (wanted, step) in [(0, 1), (1, 3), (100, 2 * MAX_BATCH + 5), (usize::MAX, 2)] {
                let pick = |row: usize| row.is_multiple_of(step).then_some(row);
                assert!(filter_map(0..length, wanted, pick).eq((0..length).filter_map(pick)), "{length} {wanted}");
            }
        }
    }

    #[test]
    fn a_full_page_reads_no_further() {
        let mut read = 0;
        assert_eq!(filter_map((0..).inspect(|_| read += 1), 101, Some).take(101).count(), 101);
        assert_eq!(read, 101);
    }
}
