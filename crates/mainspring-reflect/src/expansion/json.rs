//! The probes for whether a type has a JSON form. Without the feature `serde`, none has.

pub use self::forms::{Deserialisable, Serialisable};
use super::probe::Probe;
use crate::define::{FromJson, ToJson};

/// A type has no JSON form.
pub trait NoJson {
    /// Nothing.
    #[inline]
    fn json_reader(&self) -> FromJson {
        None
    }

    /// Nothing.
    #[inline]
    fn json_writer(&self) -> ToJson {
        None
    }
}

impl<T: ?Sized> NoJson for Probe<T> {}

#[cfg(feature = "serde")]
mod forms {
    use serde::Serialize;
    use serde::de::{Deserialize, Error as _};
    use serde_json::{Error, Value as Json};

    use super::{FromJson, Probe, ToJson};
    use crate::value::RustType;
    use crate::{Object, Ref};

    /// A type can be read. Asking of its box lets it be a slice or a path.
    pub trait Deserialisable {
        /// How.
        fn json_reader(&self) -> FromJson;
    }

    // Not `DeserializeOwned`: the compiler chooses an impl without regard to lifetimes, so a type
    // with a `&'static str` inside would get this one and then fail to compile. Such a string is
    // refused when it is read, since the text does not live that long.
    impl<T: ?Sized + 'static> Deserialisable for &Probe<T>
    where
        Box<T>: Deserialize<'static>,
    {
        #[inline]
        fn json_reader(&self) -> FromJson {
            let read = |json: &Json| Box::<T>::deserialize(json.clone()).map(Object::from_box);
            (!RustType::of::<T>().is_built_in()).then_some(read)
        }
    }

    /// A type can be written.
    pub trait Serialisable {
        /// How.
        fn json_writer(&self) -> ToJson;
    }

    impl<T: ?Sized + Serialize + 'static> Serialisable for &Probe<T> {
        #[inline]
        fn json_writer(&self) -> ToJson {
            let write = |value: Ref<'_>| match value.find::<T>() {
                Some(value) => serde_json::to_value(value),
                None => Err(Error::custom("it is not of the declared type")),
            };
            (!RustType::of::<T>().is_built_in()).then_some(write)
        }
    }
}

#[cfg(not(feature = "serde"))]
mod forms {
    /// No type can be read.
    pub trait Deserialisable {}

    /// No type can be written.
    pub trait Serialisable {}
}
