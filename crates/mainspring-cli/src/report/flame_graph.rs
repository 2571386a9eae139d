//! Stacks, merged into a tree and laid out as bars.

use std::collections::BTreeMap;

use mainspring_sample::Frame;

/// A narrower bar could not be seen, and would only make the page bigger.
const LEAST_WIDTH: f64 = 0.002;

/// One function, below its caller.
pub struct Bar<'a> {
    pub frame: &'a Frame,
    pub samples: u64,
    pub depth: usize,
    /// These two are shares of the whole width.
    pub left: f64,
    pub width: f64,
}

/// Each stack is innermost first, with its number of samples.
pub fn bars<'a>(stacks: &[(Vec<&'a Frame>, u64)]) -> Vec<Bar<'a>> {
    let total = stacks.iter().map(|(_, samples)| *samples as f64).sum::<f64>();
    let all: Vec<_> = stacks.iter().map(|(frames, samples)| (&frames[..], *samples)).collect();
    // Each entry has the stacks under one bar, without the functions above them.
    let (mut bars, mut todo) = (Vec::new(), vec![(all, 0, 0.0)]);
    while let Some((stacks, depth, mut left)) = todo.pop() {
        let mut callees = BTreeMap::new();
        for (frames, samples) in stacks {
            if let [inner @ .., outermost] = frames {
                let (_, rest) =
                    callees.entry(&outermost.function).or_insert((*outermost, Vec::new()));
                rest.push((inner, samples));
            }
        }
        for (frame, rest) in callees.into_values() {
            let samples = rest.iter().map(|(_, samples)| samples).sum();
            let width = samples as f64 / total;
            if width >= LEAST_WIDTH {
                bars.push(Bar { frame, samples, depth, left, width });
                todo.push((rest, depth + 1, left));
            }
            left += width;
        }
    }
    bars
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callees_share_the_width_of_their_caller() {
        let [main, parse, sort] = ["main", "parse", "sort"].map(|name| Frame {
            function: name.into(),
            file: None,
            line: None,
            library: None,
        });
        let stacks = [(vec![&sort, &main], 2), (vec![&main], 1), (vec![&parse, &main], 1)];
        let found = bars(&stacks);
        let found: Vec<_> =
            found.iter().map(|it| (&*it.frame.function, it.depth, it.left, it.width)).collect();
        assert_eq!(found, [("main", 0, 0.0, 1.0), ("parse", 1, 0.0, 0.25), ("sort", 1, 0.25, 0.5)]);
    }
}
