//! A queue in which no single operation takes long, however many values it holds.

use std::collections::VecDeque;

/// Under test, a short run crosses chunks.
const CHUNK: usize = if cfg!(test) { 8 } else { 4096 };

/// A `VecDeque` of millions stops the loop for milliseconds whenever it grows, shrinks or is swept.
/// This one does each of those a chunk at a time.
pub(super) struct ChunkedDeque<T> {
    /// The first chunk, which is empty only if there is no other.
    head: VecDeque<T>,
    rest: VecDeque<VecDeque<T>>,
    /// An empty chunk, so that a steady flow allocates nothing.
    spare: VecDeque<T>,
    len: usize,
    /// How many of the first chunks are still to be swept.
    unswept: usize,
}

impl<T> Default for ChunkedDeque<T> {
    fn default() -> Self {
        let (head, rest, spare) = Default::default();
        Self { head, rest, spare, len: 0, unswept: 0 }
    }
}

impl<T> ChunkedDeque<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(super) fn front(&self) -> Option<&T> {
        self.head.front()
    }

    /// The value at `index`, if that is in the first chunk.
    #[inline]
    pub(super) fn near_front(&self, index: usize) -> Option<&T> {
        self.head.get(index)
    }

    #[inline(always)]
    pub(super) fn push_back(&mut self, value: T) {
        if self.rest.back().unwrap_or(&self.head).len() == CHUNK {
            self.add_chunk();
        }
        self.rest.back_mut().unwrap_or(&mut self.head).push_back(value);
        self.len += 1;
    }

    #[cold]
    fn add_chunk(&mut self) {
        self.spare.reserve_exact(CHUNK);
        self.rest.push_back(std::mem::take(&mut self.spare));
    }

    #[inline(always)]
    pub(super) fn pop_front(&mut self) -> Option<T> {
        let value = self.head.pop_front()?;
        self.len -= 1;
        if !self.rest.is_empty() && self.head.is_empty() {
            self.drop_empty_head();
        }
        Some(value)
    }

    #[inline]
    pub(super) fn pop_front_if(&mut self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        if test(self.front()?) { self.pop_front() } else { None }
    }

    #[cold]
    fn drop_empty_head(&mut self) {
        if let Some(next) = self.rest.pop_front() {
            self.spare = std::mem::replace(&mut self.head, next);
            self.unswept = self.unswept.saturating_sub(1);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.head.iter().chain(self.rest.iter().flatten())
    }

    /// The values from the first that `is_before` refuses. Those that it accepts must all come first.
    pub(super) fn iter_from(&self, is_before: impl Fn(&T) -> bool) -> impl Iterator<Item = &T> {
        let passed = self.rest.partition_point(|chunk| chunk.front().is_some_and(&is_before));
        let first = passed.checked_sub(1).map_or(&self.head, |index| &self.rest[index]);
        first.range(first.partition_point(is_before)..).chain(self.rest.range(passed..).flatten())
    }

    /// Has [`ChunkedDeque::sweep_chunk`] visit every value that is here now.
    pub(super) fn start_sweep(&mut self) {
        self.unswept = if self.is_empty() { 0 } else { self.rest.len() + 1 };
    }

    #[inline]
    pub(super) fn is_sweeping(&self) -> bool {
        self.unswept > 0
    }

    /// Drops the values of one chunk that are not to be kept. Returns how many it looked at.
    pub(super) fn sweep_chunk(&mut self, keep: impl FnMut(&T) -> bool) -> usize {
        self.unswept -= 1;
        // From the back, so that the chunk after this one has been swept, and may now fit into it.
        let index = self.unswept;
        let mut next = self.rest.get_mut(index).map(std::mem::take);
        let chunk = index.checked_sub(1).map_or(&mut self.head, |index| &mut self.rest[index]);
        let before = chunk.len();
        chunk.retain(keep);
        self.len -= before - chunk.len();
        if let Some(next) = next.take_if(|next| chunk.len() + next.len() <= CHUNK) {
            chunk.extend(next);
            self.rest.remove(index);
        } else if let Some(next) = next {
            self.rest[index] = next;
        }
        // Only the last chunk can be left empty.
        self.rest.pop_back_if(|last| last.is_empty());
        before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_queue() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut chunked, mut plain) = (ChunkedDeque::default(), VecDeque::new());
            let (mut kept_of_ten, mut swept_up_to) = (0, 0);
            for value in 0..1000 {
                match rng.u32(..20) {
                    0 if !chunked.is_sweeping() => {
                        assert!(plain.iter().all(|&it| it >= swept_up_to || it % 10 < kept_of_ten));
                        (kept_of_ten, swept_up_to) = (rng.u32(..10), value);
                        chunked.start_sweep();
                    }
                    0..3 if chunked.is_sweeping() => {
                        chunked.sweep_chunk(|value| {
                            plain.retain(|it| it != value || it % 10 < kept_of_ten);
                            value % 10 < kept_of_ten
                        });
                    }
                    3..6 => assert_eq!(chunked.pop_front(), plain.pop_front()),
                    _ => {
                        chunked.push_back(value);
                        plain.push_back(value);
                    }
                }
                let from = rng.u32(..=value);
                assert!(chunked.iter().eq(&plain) && chunked.len() == plain.len(), "seed {seed}");
                assert!(
                    chunked.iter_from(|&it| it < from).eq(plain.iter().filter(|&&it| it >= from))
                );
            }
        }
    }
}
