//! Questions about a type that only the compiler can answer, such as whether an alias is a
//! `Result`.
//!
//! Each is a method of several traits. One is implemented for `&Probe<T>` under a condition, and
//! the last for `Probe<T>` under none. A call on `&&Probe<T>` resolves to the first that applies.

use std::any::{Any, type_name};
use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;

use super::part::{Block, Declaration, Marked, Part};
use crate::Value;
use crate::define::Status;
use crate::error::{AsError, Failure};

/// Stands for `T`.
pub struct Probe<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Probe<T> {
    /// The only one.
    pub const NEW: Self = Self(PhantomData);

    /// That of the type of `value`.
    #[inline]
    pub fn of(_value: &T) -> Self {
        Self::NEW
    }
}

impl<R: Returned> Probe<R> {
    /// That of the type without its reference.
    #[inline]
    pub fn target(&self) -> Probe<R::Target> {
        Probe::NEW
    }
}

/// Declares the traits of one question. Each answer is `Trait [generics] for Self { items }`.
macro_rules! answers {
    ($(
        $(#[$doc:meta])*
        $answer:ident $(<$($param:ident),*>)? [$($generics:tt)*] for $ty:ty {$(
            fn $method:ident($($arg:ident: $arg_ty:ty),*) -> $result:ty $body:block
        )*}
    )*) => {$(
        $(#[$doc])*
        #[allow(missing_docs)]
        pub trait $answer $(<$($param),*>)? {
            $(fn $method(&self, $($arg: $arg_ty),*) -> $result;)*
        }

        impl<$($generics)*> $answer $(<$($param),*>)? for $ty {$(
            #[inline]
            fn $method(&self, $($arg: $arg_ty),*) -> $result $body
        )*}
    )*};
}

answers! {
    /// A function returns a `Result`.
    IsResult<T, E> [T, E] for &Probe<Result<T, E>> {
        fn split_result(result: Result<T, E>) -> Result<T, E> { result }
        fn success_probe() -> Probe<T> { Probe::NEW }
    }
    /// It returns anything else.
    IsPlain<T> [T] for Probe<T> {
        fn split_result(result: T) -> Result<T, Infallible> { Ok(result) }
        fn success_probe() -> Probe<T> { Probe::NEW }
    }

    /// A result is a reference.
    IsBorrowed<T> [T: Returned] for &Probe<T> {
        fn wrap_returned(result: T) -> T { result }
        fn returned_probe() -> Probe<T> { Probe::NEW }
    }
    /// It is owned.
    IsOwned<T> [T] for Probe<T> {
        fn wrap_returned(result: T) -> Owned<T> { Owned(result) }
        fn returned_probe() -> Probe<Owned<T>> { Probe::NEW }
    }

    /// An `Err` can be displayed.
    Displays<E> [E: Display] for &&Probe<E> {
        fn failure_message(error: &E) -> String { error.to_string() }
    }
    /// It can only be debugged.
    Debugs<E> [E: Debug] for &Probe<E> {
        fn failure_message(error: &E) -> String { format!("{error:?}") }
    }
    /// It cannot be printed.
    IsUnprintable<E> [E] for Probe<E> {
        fn failure_message(_error: &E) -> String { type_name::<E>().to_owned() }
    }

    /// An `Err` can be kept in an error.
    IsShareable<E> [E: Any + Send + Sync] for &Probe<E> {
        fn keep_failure(error: E) -> Option<Box<dyn Any + Send + Sync>> { Some(Box::new(error)) }
    }
    /// It cannot.
    IsLocal<E> [E] for Probe<E> {
        fn keep_failure(_error: E) -> Option<Box<dyn Any + Send + Sync>> { None }
    }

    /// An `Err` is an error.
    IsError [E: Error + 'static] for &&Probe<E> {
        fn as_error_fn() -> AsError { |value| Some(value.downcast_ref::<E>()?) }
    }
    /// It holds one, as a box does.
    HoldsError [E: AsRef<dyn Error + Send + Sync> + 'static] for &Probe<E> {
        fn as_error_fn() -> AsError { |value| Some(value.downcast_ref::<E>()?.as_ref()) }
    }
    /// Neither.
    IsNoError [E] for Probe<E> {
        fn as_error_fn() -> AsError { |_| None }
    }

    /// A type's declaration is marked.
    HasDeclaration [T: ?Sized + Marked<Declaration>] for &Probe<T> {
        fn declaration_part() -> Option<&'static Part> { Some(T::PART) }
    }
    /// It is not, or no inherent `impl` block is.
    HasNoPart [T: ?Sized] for Probe<T> {
        fn declaration_part() -> Option<&'static Part> { None }
        fn block_part() -> Option<&'static Part> { None }
    }
}

/// One inherent `impl` block of a type is marked.
pub trait HasBlock<const HASH: u64> {
    /// Its part.
    fn block_part(&self) -> Option<&'static Part>;
}

impl<T: ?Sized + Marked<Block<HASH>>, const HASH: u64> HasBlock<HASH> for &Probe<T> {
    fn block_part(&self) -> Option<&'static Part> {
        Some(T::PART)
    }
}

/// A result that can be a value.
pub trait Returned {
    /// Its type, without its reference.
    type Target: ?Sized + 'static;
    /// Whether the value may borrow.
    const BORROWS: bool = true;

    /// The value.
    fn into_value<'a>(self) -> Value<'a>
    where
        Self: 'a;
}

/// A result that borrows nothing.
pub struct Owned<T>(T);

macro_rules! returned {
    ($([$($generics:tt)*] $ty:ty => $target:ty, $borrows:literal, $convert:expr;)*) => {$(
        impl<$($generics)*> Returned for $ty {
            type Target = $target;
            const BORROWS: bool = $borrows;

            #[inline]
            fn into_value<'a>(self) -> Value<'a>
            where
                Self: 'a,
            {
                $convert(self)
            }
        }
    )*};
}

returned! {
    [T: 'static] Owned<T> => T, false, |Owned(value)| Value::new::<T>(value);
    [T: ?Sized + 'static] &T => T, true, Value::from;
    [T: ?Sized + 'static] &mut T => T, true, Value::from;
    [T: ?Sized + 'static] Option<&T> => T, true, Value::from;
    [T: ?Sized + 'static] Option<&mut T> => T, true, Value::from;
    [] Cow<'_, str> => str, true, |text| match text {
        Cow::Borrowed(text) => Value::Str(text),
        Cow::Owned(text) => Value::String(text),
    };
}

/// The status for an `Err`, from the answers about it.
#[cold]
pub fn failed(
    message: String,
    as_error: AsError,
    value: Option<Box<dyn Any + Send + Sync>>,
) -> Status {
    Status::Failed(Box::new(Failure { message, value, as_error }))
}
