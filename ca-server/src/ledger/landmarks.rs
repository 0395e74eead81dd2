//! Sharing a scan of the nodes among several cores. A few names, chosen by their hash, cut the rows into stretches that
//! each core can read by itself. Handing rows from one core to another costs about as much as decoding them.

use super::Result;
use rayon::prelude::*;
use sled::IVec;
use std::ops::Bound;
use std::sync::LazyLock;

/// The mean number of rows in a stretch.
const SPACING: usize = 128;
/// The most stretches whose results are in hand at a time.
const MAX_ROUND: usize = 64;
const MAX_THREADS: usize = 4;

static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started")
});

pub(super) type Stretch = (Bound<IVec>, Bound<IVec>);

pub(super) struct Landmarks(pub sled::Tree);

impl Landmarks {
    /// Notes that a row now exists, or does not.
    pub fn note(&self, name: &[u8], exists: bool) -> Result<()> {
        if (crc32fast::hash(name) as usize).is_multiple_of(SPACING) {
            if exists { self.0.insert(name, &[]) } else { self.0.remove(name) }?;
        }
        Ok(())
    }

    /// Stretches that cover `whole` once, in order, whatever landmarks come and go meanwhile.
    fn cut(&self, whole: Stretch) -> impl Iterator<Item = Stretch> + use<> {
        // If they cannot be read, the rest is one stretch, whose reader will meet the same fault.
        let marks = self.0.range(whole.clone()).keys().map_while(|mark| mark.ok());
        let (mut start, end) = whole;
        let ends = marks.map(Bound::Included).chain([end]);
        ends.map(move |end| {
            let next = if let Bound::Included(mark) = &end { Bound::Excluded(mark.clone()) } else { Bound::Unbounded };
            (std::mem::replace(&mut start, next), end)
        })
    }

    /// All that `read` finds in `whole`, in order. It reads about `wanted` rows, and then more each time it is asked.
    pub fn scan<T: Send, F: Fn(Stretch) -> Vec<T> + Sync>(
        &self,
        whole: Stretch,
        wanted: usize,
        read: F,
    ) -> impl Iterator<Item = T> + use<T, F> {
        let mut stretches = self.cut(whole);
        let later = std::iter::successors(Some(2), |size| Some(MAX_ROUND.min(2 * size)));
        let sizes = std::iter::once(MAX_ROUND.min(wanted / SPACING + 1)).chain(later);
        let rounds = sizes.map_while(move |size| {
            let round: Vec<_> = stretches.by_ref().take(size).collect();
            match round.len() {
                0 => None,
                1 => Some(round.into_iter().map(&read).collect::<Vec<_>>()),
                _ => Some(POOL.install(|| round.into_par_iter().with_max_len(1).map(&read).collect())),
            }
        });
        rounds.flatten().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    fn rows() -> (sled::Db, Landmarks) {
        let rows = sled::Config::new().temporary(true).open().unwrap();
        let landmarks = Landmarks(rows.open_tree("landmarks").unwrap());
        for name in (0..12_000).map(|number| format!("n{number:05}")) {
            rows.insert(&name, &[]).unwrap();
            landmarks.note(name.as_bytes(), true).unwrap();
        }
        (rows, landmarks)
    }

    #[test]
    fn a_scan_reads_each_row_of_its_range_once_and_in_order() {
        let (rows, landmarks) = rows();
        let read = |stretch| rows.range::<IVec, Stretch>(stretch).keys().map(Result::unwrap).collect::<Vec<_>>();
        let marks: Vec<_> = landmarks.0.iter().keys().map(Result::unwrap).collect();
        assert!(marks.len() > MAX_ROUND);
        let (on, off) = (marks[3].clone(), IVec::from("n11500x"));
        let ranges = [
            (Bound::Unbounded, Bound::Unbounded),
            (Bound::Included(on.clone()), Bound::Excluded(marks[9].clone())),
            (Bound::Excluded(on.clone()), Bound::Excluded(off.clone())),
            (Bound::Included(off.clone()), Bound::Unbounded),
            (Bound::Excluded(off), Bound::Excluded(on)),
        ];
        for (range, wanted) in ranges.into_iter().zip([usize::MAX, 1, 1000, 0, 5]) {
            assert_eq!(landmarks.scan(range.clone(), wanted, read).collect::<Vec<_>>(), read(range));
        }
    }

    #[test]
    fn a_page_reads_little_past_its_end() {
        let ((rows, landmarks), count) = (rows(), AtomicUsize::new(0));
        let read = |stretch| rows.range::<IVec, Stretch>(stretch).map(|_| count.fetch_add(1, Relaxed)).collect();
        assert_eq!(landmarks.scan((Bound::Unbounded, Bound::Unbounded), 1000, read).take(1000).count(), 1000);
        assert!(count.into_inner() < 2000);
    }
}
