//! Compares and hashes short names in a few instructions, with no call to `memcmp`.

/// A name's length, and its first and last bytes: up to eight of each, which may overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NameKey {
    length: usize,
    head: u64,
    tail: u64,
}

impl NameKey {
    pub const EMPTY: Self = Self { length: 0, head: 0, tail: 0 };

    #[inline(always)]
    pub fn new(name: &str) -> Self {
        let (bytes, length) = (name.as_bytes(), name.len());
        let (head, tail) = match length {
            8.. => ends(bytes, u64::from_le_bytes),
            4.. => ends(bytes, u32::from_le_bytes),
            2.. => ends(bytes, u16::from_le_bytes),
            1 => ends(bytes, u8::from_le_bytes),
            0 => (0, 0),
        };
        Self { length, head, tail }
    }

    /// Whether names with this key are all the same.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.length <= 16
    }

    /// A bucket among 256 for the name and `salt`.
    #[inline(always)]
    pub fn bucket(self, salt: u64) -> u8 {
        let mixed = self.head ^ self.tail.rotate_left(29) ^ salt.wrapping_add(self.length as u64);
        // The top bits of a product depend on all the others.
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
    }
}

#[inline(always)]
fn ends<const N: usize, T: Into<u64>>(bytes: &[u8], read: fn([u8; N]) -> T) -> (u64, u64) {
    let at = |start: usize| read(bytes[start..][..N].try_into().expect("it has N bytes")).into();
    (at(0), at(bytes.len() - N))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_key_changes_with_any_byte_of_its_name() {
        for length in 0..=17 {
            let key = NameKey::new(&"a".repeat(length));
            let differs_at = |index| {
                let other: String =
                    (0..length).map(|i| if i == index { 'b' } else { 'a' }).collect();
                NameKey::new(&other) != key
            };
            assert_eq!((0..length).all(differs_at), key.is_whole(), "{length}");
        }
    }
}
