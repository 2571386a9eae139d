//! How a thunk takes each of its arguments.

use std::marker::PhantomData;
use std::mem;

use crate::define::Passing;
use crate::value::RustType;
use crate::{Ref, Value};

/// One way of passing one type.
pub trait Pass {
    /// The type, without its reference.
    type Target: ?Sized + 'static;
    /// What the function takes.
    type Taken<'a>;
    /// The way.
    const PASSING: Passing;

    /// Whether `value` is exactly that.
    fn accepts(value: &Value<'_>) -> bool;

    /// Takes it. Any other value may be lost.
    fn try_take<'a>(value: &mut Value<'a>) -> Option<Self::Taken<'a>>;

    /// Takes a value that was accepted.
    #[inline]
    fn take<'a>(value: &mut Value<'a>) -> Self::Taken<'a> {
        Self::try_take(value).expect("it was accepted")
    }
}

/// `T`
pub struct ByValue<T>(PhantomData<T>);
/// `&T`
pub struct ByRef<T: ?Sized>(PhantomData<T>);
/// `&mut T`
pub struct ByMut<T: ?Sized>(PhantomData<T>);
/// `Option<&T>`
pub struct ByOptionalRef<T: ?Sized>(PhantomData<T>);
/// `Option<&mut T>`
pub struct ByOptionalMut<T: ?Sized>(PhantomData<T>);

impl<T: 'static> Pass for ByValue<T> {
    type Target = T;
    type Taken<'a> = T;
    const PASSING: Passing = Passing::Owned;

    #[inline]
    fn accepts(value: &Value<'_>) -> bool {
        value.holds::<T>()
    }

    #[inline]
    fn try_take(value: &mut Value<'_>) -> Option<T> {
        value.take_exactly()
    }
}

impl<T: ?Sized + 'static> Pass for ByRef<T> {
    type Target = T;
    type Taken<'a> = &'a T;
    const PASSING: Passing = Passing::Ref;

    #[inline]
    fn accepts(value: &Value<'_>) -> bool {
        match value {
            _ if RustType::of::<T>().is::<str>() => matches!(value, Value::Str(_)),
            Value::Ref(target) => target.ty().is::<T>(),
            Value::Mut(target) => target.ty().is::<T>(),
            _ => false,
        }
    }

    #[inline]
    fn try_take<'a>(value: &mut Value<'a>) -> Option<&'a T> {
        match *value {
            Value::Str(text) => Ref::new(text).downcast(),
            Value::Ref(target) => target.downcast(),
            _ => ByMut::try_take(value).map(|target| &*target),
        }
    }
}

impl<T: ?Sized + 'static> Pass for ByMut<T> {
    type Target = T;
    type Taken<'a> = &'a mut T;
    const PASSING: Passing = Passing::Mut;

    #[inline]
    fn accepts(value: &Value<'_>) -> bool {
        matches!(value, Value::Mut(target) if target.ty().is::<T>())
    }

    #[inline]
    fn try_take<'a>(value: &mut Value<'a>) -> Option<&'a mut T> {
        match mem::take(value) {
            Value::Mut(target) => target.downcast(),
            // Without a destructor here, the compiler need not copy the value out.
            never => {
                mem::forget(never);
                None
            }
        }
    }
}

macro_rules! optional {
    ($($optional:ident: $required:ident, $passing:ident;)*) => {$(
        impl<T: ?Sized + 'static> Pass for $optional<T> {
            type Target = T;
            type Taken<'a> = Option<<$required<T> as Pass>::Taken<'a>>;
            const PASSING: Passing = Passing::$passing;

            #[inline]
            fn accepts(value: &Value<'_>) -> bool {
                matches!(value, Value::None) || $required::<T>::accepts(value)
            }

            #[inline]
            fn try_take<'a>(value: &mut Value<'a>) -> Option<Self::Taken<'a>> {
                Some($required::try_take(value))
            }
        }
    )*};
}

optional! {
    ByOptionalRef: ByRef, OptionalRef;
    ByOptionalMut: ByMut, OptionalMut;
}
