//! Which of a loop's nested callbacks and runs had the thread at each moment.

use std::ops::Range;

/// A time for which one slice was the innermost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stretch<T> {
    /// The slice's position among those given.
    pub(crate) slice: usize,
    /// Never empty.
    pub(crate) time: Range<T>,
}

/// The stretches of `slices`, in order. The slices are in the order of their starts, outer before
/// inner. One that outlasts the slice around it keeps the thread until it ends.
pub(crate) fn stretches<T: Copy + Ord>(
    slices: impl IntoIterator<Item = Range<T>>,
) -> Vec<Stretch<T>> {
    let mut slices = slices.into_iter().enumerate().peekable();
    let Some(mut now) = slices.peek().map(|(_, first)| first.start) else { return Vec::new() };
    let (mut stretches, mut open) = (Vec::new(), Vec::<(usize, T)>::new());
    loop {
        let next = slices.next();
        let next_start = next.as_ref().map(|(_, time)| time.start);
        while let Some(&(slice, end)) = open.last() {
            let until = next_start.map_or(end, |start| start.min(end));
            if now < until {
                stretches.push(Stretch { slice, time: now..until });
                now = until;
            }
            if until < end {
                break;
            }
            open.pop();
        }
        let Some((slice, time)) = next else { return stretches };
        now = now.max(time.start);
        open.push((slice, time.end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners<const N: usize>(slices: [Range<u32>; N]) -> Vec<(usize, Range<u32>)> {
        stretches(slices).into_iter().map(|stretch| (stretch.slice, stretch.time)).collect()
    }

    #[test]
    fn an_outer_slice_has_only_the_time_around_its_inner_ones() {
        let expected = [(0, 0..1), (1, 1..2), (2, 2..8), (1, 8..9), (0, 9..10), (3, 12..13)];
        assert_eq!(owners([0..10, 1..9, 2..8, 12..13]), expected);
    }

    #[test]
    fn slices_that_touch_leave_nothing_to_the_one_around_them() {
        assert_eq!(owners([0..4, 0..2, 2..2, 2..4]), [(1, 0..2), (3, 2..4)]);
    }

    #[test]
    fn no_moment_is_given_twice_when_slices_cross() {
        assert_eq!(owners([0..5, 3..8, 1..4]), [(0, 0..3), (2, 3..4), (1, 4..8)]);
    }
}
