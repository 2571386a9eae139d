//! The limits that errors name.

/// How many runs may be in progress on one loop. One more is
/// [`Error::NestedTooDeep`](crate::Error::NestedTooDeep), where it might have overflowed the stack.
pub const MAX_NESTED_RUNS: usize = 64;

/// The most records that a recorder may keep.
pub(crate) const MAX_RECORDS: usize = 1 << 24;
