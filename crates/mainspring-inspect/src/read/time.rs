//! A file's times, checked.

use crate::analysis::timeline::Nanos;
use crate::format::Micros;

/// About thirty years, so that sums of a few times cannot overflow.
pub(super) const LONGEST_MICROS: f64 = 1e15;

pub(super) fn nanos(micros: Option<Micros>) -> Result<Nanos, &'static str> {
    match micros {
        Some(Micros(micros)) if micros.abs() <= LONGEST_MICROS => {
            Ok((micros * 1e3).round() as Nanos)
        }
        _ => Err("a slice's time is missing or out of range"),
    }
}
