//! What a descriptor is watched for.

/// What a [`Descriptor`](crate::Descriptor) is watched for. Hang-up and error come with all but `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    /// Nothing, which pauses it.
    None,
    /// Input.
    Readable,
    /// Room for output.
    Writable,
    /// Input, or room for output.
    Both,
}
