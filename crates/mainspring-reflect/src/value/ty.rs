//! The types of parameters, results and fields.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::RustType;
use crate::expansion::linked;
use crate::name::NameKey;

/// The type of a parameter, a result or a field.
///
/// As in Java, a signature does not say how a value is passed: a parameter `&Bowl`, `&mut Bowl` or
/// `Bowl` has the type `Type::of::<Bowl>()`, and `&str` and `String` are both [`Type::STRING`].
///
/// ```
/// use mainspring_reflect::Type;
///
/// assert_eq!(Type::of::<&str>(), Type::STRING);
/// assert_eq!(Type::named("i32"), Type::I32);
/// assert_eq!(Type::of::<Vec<u8>>().to_string(), "Vec<u8>");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Type(Repr);

#[derive(Clone, PartialEq, Eq)]
enum Repr {
    Rust(&'static RustType),
    Named(Arc<str>),
}

macro_rules! built_in {
    ($($constant:ident $rust:ty = $name:literal,)*) => {
        impl Type {
            $(
                #[doc = concat!("`", stringify!($rust), "`, whose name is `", $name, "`.")]
                pub const $constant: Self = Self(Repr::Rust(RustType::of::<$rust>()));
            )*
        }

        const BUILT_IN: &[(&str, &RustType)] = &[$(($name, RustType::of::<$rust>())),*];

        impl RustType {
            /// Whether this is `()`, a scalar or a string.
            #[inline(always)]
            pub(crate) fn is_built_in(&self) -> bool {
                $(self.is::<$rust>() ||)* self.is::<str>() || self.is::<&str>()
            }
        }
    };
}

built_in! {
    UNIT () = "()",
    BOOL bool = "bool",
    CHAR char = "char",
    I8 i8 = "i8",
    I16 i16 = "i16",
    I32 i32 = "i32",
    I64 i64 = "i64",
    ISIZE isize = "isize",
    U8 u8 = "u8",
    U16 u16 = "u16",
    U32 u32 = "u32",
    U64 u64 = "u64",
    USIZE usize = "usize",
    F32 f32 = "f32",
    F64 f64 = "f64",
    STRING String = "string",
}

impl Type {
    /// The Rust type `T`. That of a trait is `dyn Trait`.
    #[inline]
    pub fn of<T: ?Sized + 'static>() -> Self {
        Self::from_rust(RustType::of::<T>())
    }

    /// The scalar, the string or the class with this name. The class need not exist yet.
    ///
    /// A lookup takes it to be the same as the [`of`](Self::of) of that class's Rust type. `==`
    /// does not, since it knows no registry.
    pub fn named(name: &str) -> Self {
        let built_in = BUILT_IN.iter().find(|(built_in, _)| *built_in == name);
        Self(built_in.map_or_else(|| Repr::Named(name.into()), |(_, rust)| Repr::Rust(rust)))
    }

    #[inline]
    pub(crate) fn from_rust(rust: &'static RustType) -> Self {
        if rust.is::<str>() || rust.is::<&str>() { Self::STRING } else { Self(Repr::Rust(rust)) }
    }

    /// The Rust type, or else the name of the class.
    #[inline]
    pub(crate) fn rust_or_name(&self) -> Result<&'static RustType, &str> {
        match &self.0 {
            Repr::Rust(rust) => Ok(rust),
            Repr::Named(name) => Err(name),
        }
    }

    /// Some bits in which it may differ from other types.
    #[inline(always)]
    pub(crate) fn bits(&self) -> u64 {
        self.rust_or_name().map_or_else(|name| NameKey::new(name).bucket(0).into(), RustType::bits)
    }

    /// Whether this is `()`, a scalar or the string.
    pub(crate) fn is_built_in(&self) -> bool {
        self.rust_or_name().is_ok_and(RustType::is_built_in)
    }
}

impl Hash for Type {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Rust(rust) => rust.id().hash(state),
            Repr::Named(name) => name.hash(state),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            _ if *self == Self::STRING => f.pad("string"),
            Repr::Rust(rust) => f.pad(&rust.name()),
            Repr::Named(name) => f.pad(name),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Type({self})")
    }
}

impl RustType {
    /// Some bits of its id, which is a hash already.
    #[inline(always)]
    pub(crate) fn bits(&self) -> u64 {
        struct Bits(u64);

        impl Hasher for Bits {
            fn write(&mut self, bytes: &[u8]) {
                self.0 =
                    bytes.iter().fold(self.0, |bits, &byte| bits.rotate_left(8) ^ u64::from(byte));
            }

            #[inline]
            fn write_u64(&mut self, bits: u64) {
                self.0 ^= bits;
            }

            #[inline]
            fn finish(&self) -> u64 {
                self.0
            }
        }

        let mut bits = Bits(0);
        self.id().hash(&mut bits);
        bits.finish()
    }

    /// The name of the type's class, if the macros made one, or else its own without modules.
    pub(crate) fn name(&self) -> String {
        if self.is::<&str>() {
            // Else it would read as a borrowed `str`.
            return "&'static str".to_owned();
        }
        linked::name_of(self, &[]).map_or_else(|| short_name(self.path()), str::to_owned)
    }
}

/// `alloc::vec::Vec<zoo::Dog>` is `Vec<Dog>`, and `dyn zoo::Pet` is `Pet`.
pub(crate) fn short_name(path: &str) -> String {
    let in_path = |c: char| c.is_alphanumeric() || "_:{}".contains(c);
    let paths = path.strip_prefix("dyn ").unwrap_or(path).split_inclusive(|c| !in_path(c));
    paths.flat_map(|path| path.rsplit("::").next()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_no_modules_at_any_depth() {
        assert_eq!(short_name("a::B<c::d::E, [f::G; 2]>"), "B<E, [G; 2]>");
        assert_eq!(short_name("dyn a::main::{{closure}}::Pet"), "Pet");
        assert_eq!(short_name("alloc::boxed::Box<dyn zoo::Pet>"), "Box<dyn Pet>");
    }
}
