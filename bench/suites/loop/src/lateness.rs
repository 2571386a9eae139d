//! How long after their time callbacks ran.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use harness::median;
use workload::work::micros;

/// The times at which callbacks were due, and at which they ran.
#[derive(Default)]
pub struct Lateness(Vec<(Instant, Instant)>);

impl Lateness {
    /// Notes that the calling callback was due at `due`.
    pub fn record(&mut self, due: Instant) {
        self.0.push((due, Instant::now()));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median_micros(&self) -> Result<f64> {
        Ok(median(&mut self.micros()?))
    }

    pub fn worst_micros(&self) -> Result<f64> {
        Ok(self.micros()?.into_iter().fold(0.0, f64::max))
    }

    /// It is an error if even one callback ran early.
    fn micros(&self) -> Result<Vec<f64>> {
        ensure!(!self.0.is_empty(), "no callback ran");
        let late_by = |&(due, ran): &(Instant, Instant)| {
            let late = ran.checked_duration_since(due);
            late.map(micros).with_context(|| format!("a callback ran {:?} early", due - ran))
        };
        self.0.iter().map(late_by).collect()
    }
}

#[cfg(test)]
mod tests {
    use workload::work::DISTANT;

    use super::*;

    #[test]
    fn one_early_callback_fails_the_round() {
        let mut lateness = Lateness::default();
        lateness.record(Instant::now());
        lateness.record(Instant::now());
        assert!(lateness.median_micros().is_ok());
        lateness.record(Instant::now() + DISTANT);
        assert!(lateness.median_micros().is_err());
    }
}
