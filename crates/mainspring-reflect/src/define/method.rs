//! The definitions of methods and constructors.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::thunk::Thunk;
use crate::error::list;
use crate::value::RustType;
use crate::{BoxError, Call, Object, Type, Value};

pub(crate) type Closure =
    dyn for<'a> Fn(&mut Call<'a, '_>) -> Result<Value<'a>, BoxError> + Send + Sync;

/// Reads an argument from JSON, if its type has a JSON form.
#[cfg(feature = "serde")]
pub type FromJson = Option<fn(&serde_json::Value) -> serde_json::Result<Object>>;
/// Writes a result as JSON, if its type has a JSON form.
#[cfg(feature = "serde")]
pub type ToJson = Option<fn(crate::Ref<'_>) -> serde_json::Result<serde_json::Value>>;
/// Always `None`.
#[cfg(not(feature = "serde"))]
pub type FromJson = Option<std::convert::Infallible>;
/// Always `None`.
#[cfg(not(feature = "serde"))]
pub type ToJson = Option<std::convert::Infallible>;

/// A method of a [`ClassDef`](crate::ClassDef), which has an example.
///
/// It is public, takes nothing and returns `()` until you say otherwise. Its closure runs only
/// when the receiver and the arguments have been checked, and its result is checked in turn.
#[derive(Clone)]
#[must_use]
pub struct MethodDef {
    pub(crate) name: Cow<'static, str>,
    pub(crate) doc: Cow<'static, str>,
    pub(crate) params: Vec<Param>,
    pub(crate) returns: Type,
    /// Whether the result may be a reference.
    pub(crate) borrows: bool,
    pub(crate) to_json: ToJson,
    pub(crate) is_private: bool,
    pub(crate) is_static: bool,
    /// A trait's required method is abstract, and still has a thunk, which calls through `dyn`.
    pub(crate) is_abstract: bool,
    /// The trait that declares the method, and what it is called there.
    pub(crate) trait_method: Option<(&'static RustType, &'static str)>,
    pub(crate) body: Body,
}

#[derive(Clone)]
pub(crate) enum Body {
    Missing,
    Thunk { thunk: Thunk, receiver: Option<Slot> },
    Closure(Arc<Closure>),
}

/// A parameter of a method or a constructor.
#[derive(Clone)]
pub struct Param {
    pub(crate) name: Cow<'static, str>,
    pub(crate) ty: Type,
    /// Absent for a closure, which takes a value however it is passed.
    pub(crate) slot: Option<Slot>,
    #[cfg_attr(not(feature = "serde"), expect(dead_code))]
    pub(crate) from_json: FromJson,
}

/// Exactly what a thunk takes in one place.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub(crate) ty: &'static RustType,
    pub(crate) passing: Passing,
}

/// How a Rust function takes a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passing {
    /// `T`
    Owned,
    /// `&T`
    Ref,
    /// `&mut T`
    Mut,
    /// `Option<&T>`
    OptionalRef,
    /// `Option<&mut T>`
    OptionalMut,
}

impl MethodDef {
    /// An instance method.
    pub fn new<F>(name: &str, body: F) -> Self
    where
        F: for<'a> Fn(&mut Call<'a, '_>) -> Result<Value<'a>, BoxError> + Send + Sync + 'static,
    {
        Self::with_body(name.to_owned().into(), Body::Closure(Arc::new(body)))
    }

    /// A static method.
    pub fn new_static<F>(name: &str, body: F) -> Self
    where
        F: for<'a> Fn(&mut Call<'a, '_>) -> Result<Value<'a>, BoxError> + Send + Sync + 'static,
    {
        Self { is_static: true, ..Self::new(name, body) }
    }

    /// An instance method whose body is left to subclasses.
    pub fn new_abstract(name: &str) -> Self {
        Self { is_abstract: true, ..Self::with_body(name.to_owned().into(), Body::Missing) }
    }

    pub(crate) fn with_body(name: Cow<'static, str>, body: Body) -> Self {
        Self {
            name,
            doc: Cow::Borrowed(""),
            params: Vec::new(),
            returns: Type::UNIT,
            borrows: false,
            to_json: None,
            is_private: false,
            is_static: false,
            is_abstract: false,
            trait_method: None,
            body,
        }
    }

    /// Adds a parameter.
    pub fn param(mut self, name: &str, ty: Type) -> Self {
        self.params.push(Param { name: name.to_owned().into(), ty, slot: None, from_json: None });
        self
    }

    /// Sets the type of the result.
    pub fn returns(self, returns: Type) -> Self {
        Self { returns, ..self }
    }

    /// Sets the doc comment.
    pub fn doc(self, doc: &str) -> Self {
        Self { doc: doc.to_owned().into(), ..self }
    }

    /// Makes it private.
    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub(crate) fn param_types(&self) -> impl ExactSizeIterator<Item = &Type> + Clone {
        self.params.iter().map(Param::ty)
    }

    #[cfg(feature = "serde")]
    pub(crate) fn has_signature_of(&self, other: &Self) -> bool {
        self.name == other.name && self.param_types().eq(other.param_types())
    }

    pub(crate) fn thunk(&self) -> Option<Thunk> {
        if let Body::Thunk { thunk, .. } = self.body { Some(thunk) } else { None }
    }

    pub(crate) fn declaring_trait(&self) -> Option<&'static RustType> {
        self.trait_method.map(|(declaring_trait, _)| declaring_trait)
    }
}

impl fmt::Debug for MethodDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MethodDef({}({}))", self.name, list(&self.params))
    }
}

/// A constructor of a [`ClassDef`](crate::ClassDef), which has an example.
///
/// It is public and takes nothing until you say otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct ConstructorDef(pub(crate) MethodDef);

impl ConstructorDef {
    /// A constructor whose closure returns the state of the new instance.
    pub fn new<S: 'static>(
        body: impl Fn(&mut Call<'_, '_>) -> Result<S, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let method = MethodDef::new_static("new", move |call| Ok(Object::new(body(call)?).into()));
        Self(method.returns(Type::of::<Object>()))
    }

    /// Adds a parameter.
    pub fn param(self, name: &str, ty: Type) -> Self {
        Self(self.0.param(name, ty))
    }

    /// Sets the doc comment.
    pub fn doc(self, doc: &str) -> Self {
        Self(self.0.doc(doc))
    }

    /// Makes it private.
    pub fn private(self) -> Self {
        Self(self.0.private())
    }
}

impl Param {
    /// Its name. One that is a pattern in the source is named by its place: `arg0`, `arg1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    #[inline]
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Whether it takes a reference, to which an owned argument must be lent.
    pub(crate) fn is_reference(&self) -> bool {
        self.slot.is_some_and(|slot| slot.passing != Passing::Owned)
    }
}

impl Passing {
    pub(crate) fn is_optional(self) -> bool {
        matches!(self, Self::OptionalRef | Self::OptionalMut)
    }

    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Self::Mut | Self::OptionalMut)
    }
}

/// As `food: string`.
impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty)
    }
}

impl fmt::Debug for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Param({self})")
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.ty.name();
        match self.passing {
            Passing::Owned => write!(f, "{name}"),
            Passing::Ref => write!(f, "&{name}"),
            Passing::Mut => write!(f, "&mut {name}"),
            Passing::OptionalRef => write!(f, "Option<&{name}>"),
            Passing::OptionalMut => write!(f, "Option<&mut {name}>"),
        }
    }
}
