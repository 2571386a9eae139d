//! Timed entries in exact order: a 64-way radix wheel that feeds a small heap.
//!
//! A plain heap of 100,000 misses the cache at most levels of each pop. Here an entry waits unsorted
//! in a bucket, moves to a finer one at most once a level, and is sorted only among its own tick.
//!
//! A bucket can hold millions, so it is spread a piece at a time. Until that is done, the wheel is
//! *unsorted*: it takes new entries, but knows only a lower bound of its first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::entry::{Entry, KEPT_ENTRIES, capacity_for};
use crate::base::Time;

/// A tick is 66 µs.
const TICK_BITS: u32 = 16;
const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = ((u64::BITS - TICK_BITS) / DIGIT_BITS) as usize;
/// Up to this many entries go straight to the heap, so most loops never use the wheel.
const SMALL: usize = 32;
const CHUNK: usize = 50;
/// How many chunks one [`Wheel::trim`] frees at most.
const TRIM_STEP: usize = 512;

struct Chunk {
    entries: [Entry; CHUNK],
    len: usize,
    next: Chain,
}

/// A stack of chunks. Buckets made of these waste little, never move and share their memory.
#[derive(Default)]
struct Chain(Option<Box<Chunk>>);

impl Chain {
    fn push(&mut self, mut chunk: Box<Chunk>) {
        chunk.next.0 = self.0.take();
        self.0 = Some(chunk);
    }

    fn pop(&mut self) -> Option<Box<Chunk>> {
        let mut chunk = self.0.take()?;
        self.0 = chunk.next.0.take();
        Some(chunk)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.0.as_deref(), |chunk| chunk.next.0.as_deref())
            .flat_map(|chunk| &chunk.entries[..chunk.len])
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // One by one, since a recursive drop could overflow the stack.
        while self.pop().is_some() {}
    }
}

struct Bucket {
    first: Entry,
    chunks: Chain,
}

#[derive(Default)]
pub(super) struct Wheel {
    /// The first of all entries, or while the wheel is unsorted a lower bound of it.
    first: Option<Entry>,
    heap: BinaryHeap<Reverse<Entry>>,
    /// Every bucketed entry has a later tick. Its level is the highest digit in which they differ.
    cursor: u64,
    /// Which levels have a bucket, and by level, which digits have one.
    levels: u8,
    digits: [u64; LEVELS],
    /// By level and then digit. It is empty until first used.
    buckets: Vec<Option<Bucket>>,
    /// Entries that wait to be put back by [`Wheel::sort`].
    unsorted: Vec<Chain>,
    unsorted_heap: Vec<Reverse<Entry>>,
    /// An entry among those that has been popped already.
    popped: Option<Entry>,
    spare_chunks: Chain,
    spare_count: usize,
}

fn tick_of(time: Time) -> u64 {
    time.0 >> TICK_BITS
}

impl Wheel {
    #[inline]
    pub(super) fn first(&self) -> Option<&Entry> {
        self.first.as_ref()
    }

    /// `now` need only be roughly right: it spreads the entries over the buckets.
    #[inline]
    pub(super) fn push(&mut self, entry: Entry, now: Time) {
        if self.first.is_none_or(|first| entry < first) {
            self.first = Some(entry);
        }
        if self.heap.len() < SMALL {
            return self.heap.push(Reverse(entry));
        }
        if self.levels == 0 {
            self.cursor = tick_of(now);
            self.buckets.resize_with(LEVELS * DIGITS, || None);
        }
        self.insert(entry);
    }

    #[inline]
    pub(super) fn is_sorted(&self) -> bool {
        self.unsorted.is_empty() && self.unsorted_heap.is_empty()
    }

    /// Removes the first entry. The wheel must be sorted, and may be unsorted afterwards.
    pub(super) fn pop(&mut self) {
        debug_assert!(self.is_sorted());
        match self.first_bucket() {
            Some((index, first)) if self.first == Some(first) => {
                (self.cursor, self.popped) = (tick_of(first.date), Some(first));
                self.unsort_bucket(index);
            }
            _ => {
                self.heap.pop();
                self.find_first();
            }
        }
    }

    /// Has [`Wheel::sort`] visit every entry. The wheel must be sorted.
    pub(super) fn start_sweep(&mut self) {
        debug_assert!(self.is_sorted());
        // The two trade their memory, so that a sweep allocates nothing.
        let heap = BinaryHeap::from(std::mem::take(&mut self.unsorted_heap));
        self.unsorted_heap = std::mem::replace(&mut self.heap, heap).into_vec();
        while let Some((index, _)) = self.first_bucket() {
            self.unsort_bucket(index);
        }
    }

    /// Puts back the unsorted entries that are to be kept, for as long as there is budget.
    pub(super) fn sort(&mut self, budget: &mut usize, mut keep: impl FnMut(&Entry) -> bool) {
        while *budget > 0 && !self.is_sorted() {
            if let Some(Reverse(entry)) = self.unsorted_heap.pop() {
                *budget -= 1;
                self.heap.extend(keep(&entry).then_some(Reverse(entry)));
            } else if let Some(chunk) = self.unsorted.last_mut().and_then(Chain::pop) {
                self.unsorted.pop_if(|chain| chain.0.is_none());
                *budget = budget.saturating_sub(chunk.len);
                for entry in &chunk.entries[..chunk.len] {
                    if self.popped.take_if(|popped| popped == entry).is_none() && keep(entry) {
                        self.insert(*entry);
                    }
                }
                self.spare_chunks.push(chunk);
                self.spare_count += 1;
            }
            if self.is_sorted() {
                self.find_first();
            }
        }
    }

    /// In no order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry> {
        let heaped = self.heap.iter().chain(&self.unsorted_heap).map(|Reverse(entry)| entry);
        let chains =
            self.buckets.iter().flatten().map(|bucket| &bucket.chunks).chain(&self.unsorted);
        heaped.chain(chains.flat_map(Chain::entries)).filter(|&&entry| Some(entry) != self.popped)
    }

    /// Frees a part of the spare memory, and says whether more is left.
    pub(super) fn trim(&mut self) -> bool {
        self.heap.shrink_to(capacity_for(self.heap.len()));
        self.unsorted_heap.shrink_to(capacity_for(self.unsorted_heap.len()));
        let surplus = self.spare_count.saturating_sub(KEPT_ENTRIES / CHUNK);
        for _ in 0..surplus.min(TRIM_STEP) {
            self.spare_chunks.pop();
            self.spare_count -= 1;
        }
        surplus > TRIM_STEP
    }

    #[inline(always)]
    fn insert(&mut self, entry: Entry) {
        let tick = tick_of(entry.date);
        if tick <= self.cursor {
            return self.heap.push(Reverse(entry));
        }
        let level = (tick ^ self.cursor).ilog2() / DIGIT_BITS;
        let index = level as usize * DIGITS + (tick >> (level * DIGIT_BITS)) as usize % DIGITS;
        if let Some(Bucket { first, chunks: Chain(Some(chunk)) }) = &mut self.buckets[index]
            && let Some(place) = chunk.entries.get_mut(chunk.len)
        {
            // Field by field, since a copy of a fresh entry stalls the processor.
            (place.date, place.serial, place.slot) = (entry.date, entry.serial, entry.slot);
            chunk.len += 1;
            if entry < *first {
                *first = entry;
            }
        } else {
            self.insert_in_new_chunk(index, entry);
        }
    }

    #[cold]
    fn insert_in_new_chunk(&mut self, index: usize, entry: Entry) {
        let new = || Box::new(Chunk { entries: [entry; CHUNK], len: 0, next: Chain(None) });
        let mut chunk = self.spare_chunks.pop().unwrap_or_else(new);
        self.spare_count = self.spare_count.saturating_sub(1);
        (chunk.entries[0], chunk.len) = (entry, 1);
        let bucket =
            self.buckets[index].get_or_insert(Bucket { first: entry, chunks: Chain(None) });
        bucket.first = bucket.first.min(entry);
        bucket.chunks.push(chunk);
        self.levels |= 1 << (index / DIGITS);
        self.digits[index / DIGITS] |= 1 << (index % DIGITS);
    }

    fn unsort_bucket(&mut self, index: usize) {
        self.unsorted.extend(self.buckets[index].take().map(|bucket| bucket.chunks));
        let level = index / DIGITS;
        self.digits[level] &= !(1 << (index % DIGITS));
        if self.digits[level] == 0 {
            self.levels &= !(1 << level);
        }
    }

    /// The index of the earliest bucket, and its first entry.
    fn first_bucket(&self) -> Option<(usize, Entry)> {
        let level = self.levels.trailing_zeros() as usize;
        let index = level * DIGITS + self.digits.get(level)?.trailing_zeros() as usize;
        Some((index, self.buckets[index].as_ref()?.first))
    }

    fn find_first(&mut self) {
        self.first = match (self.heap.peek(), self.first_bucket()) {
            (Some(Reverse(entry)), Some((_, bucketed))) => Some(bucketed.min(*entry)),
            (Some(Reverse(entry)), None) => Some(*entry),
            (None, bucket) => bucket.map(|(_, bucketed)| bucketed),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::storage::SlotId;

    #[test]
    fn it_agrees_with_a_sorted_set() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut wheel, mut sorted) = (Wheel::default(), BTreeSet::new());
            let (mut now, spread) = (Time(1 << 62), rng.u32(1..64));
            for serial in 0..20_000 {
                let growing = serial < 14_000;
                match rng.u32(..1000) {
                    0 if wheel.is_sorted() => {
                        let doomed = rng.u64(..7);
                        wheel.start_sweep();
                        wheel.sort(&mut { usize::MAX }, |entry| entry.serial % 7 != doomed);
                        sorted.retain(|entry: &Entry| entry.serial % 7 != doomed);
                    }
                    1..10 => _ = wheel.trim(),
                    10..900 if growing => {
                        let offset = rng.u64(..) >> rng.u32(spread..64);
                        let date = Time(now.0.saturating_sub(1 << 20).saturating_add(offset));
                        let entry = Entry { date, serial, slot: SlotId::default() };
                        wheel.push(entry, now);
                        sorted.insert(entry);
                    }
                    _ if !wheel.is_sorted() => wheel.sort(&mut rng.usize(..200), |_| true),
                    _ => {
                        wheel.pop();
                        now = sorted.pop_first().map_or(now, |entry| entry.date);
                    }
                }
                if wheel.is_sorted() {
                    assert_eq!(wheel.first(), sorted.first(), "seed {seed}, step {serial}");
                } else {
                    assert!(sorted.first().is_none_or(|first| wheel.first().unwrap() <= first));
                }
            }
            assert_eq!(wheel.iter().copied().collect::<BTreeSet<_>>(), sorted, "seed {seed}");
        }
    }
}
