//! What a closure is called with.

use std::mem;

use crate::hierarchy::ClassId;
use crate::value::{RustType, mismatch};
use crate::{Class, Error, ErrorKind, Registry, Value};

/// The receiver and the arguments of a call to a closure. [`ClassDef`](crate::ClassDef) has an
/// example.
///
/// They have been checked against the definition, and numbers have been widened. What the caller
/// lent is borrowed for `'a`, and so may the result be.
#[derive(Debug)]
pub struct Call<'a, 'call> {
    registry: &'call Registry,
    class: ClassId,
    receiver: &'call mut Value<'a>,
    args: &'call mut [Value<'a>],
}

impl<'a, 'call> Call<'a, 'call> {
    pub(super) fn new(
        registry: &'call Registry,
        class: ClassId,
        receiver: &'call mut Value<'a>,
        args: &'call mut [Value<'a>],
    ) -> Self {
        Self { registry, class, receiver, args }
    }

    /// The class that declares the closure. A closure that captured it instead would keep its own
    /// registry alive for ever.
    pub fn class(&self) -> Class {
        self.registry.handle(self.class)
    }

    /// The receiver as a `T`: its state, or a supertype of that. An instance of a class made from
    /// closures is also an [`Object`](crate::Object), on which other methods can be invoked.
    ///
    /// # Errors
    ///
    /// If it is not a `T`, was not passed by reference, or has been taken by
    /// [`receiver_mut`](Self::receiver_mut).
    pub fn receiver<T: ?Sized + 'static>(&mut self) -> Result<&'a T, Error> {
        if !self.receiver.is_reference()
            || self.registry.cast::<T>(self.receiver.as_ref()).is_none()
        {
            return Err(mismatch("&", RustType::of::<T>(), &self.receiver.describe()));
        }
        let target = mem::take(self.receiver).try_into_ref().expect("it is a reference");
        *self.receiver = Value::Ref(target);
        Ok(self.registry.cast(target).expect("the cast was tried"))
    }

    /// Takes the receiver, as a `T` that can be changed.
    ///
    /// # Errors
    ///
    /// As [`receiver`](Self::receiver), and if it was passed as shared or has been shared by that.
    pub fn receiver_mut<T: ?Sized + 'static>(&mut self) -> Result<&'a mut T, Error> {
        if !self.receiver.is_reference() || lend_as::<T>(self.registry, self.receiver).is_none() {
            return Err(mismatch("&mut ", RustType::of::<T>(), &self.receiver.describe()));
        }
        let Value::Mut(target) = mem::take(self.receiver) else { unreachable!("it was tried") };
        Ok(self.registry.cast_mut(target).expect("the cast was tried"))
    }

    /// Borrows an argument as a `T`: its own type or a supertype. Any string is a `str`.
    ///
    /// # Errors
    ///
    /// If there is no such argument, or it is not a `T`.
    pub fn arg<T: ?Sized + 'static>(&self, index: usize) -> Result<&T, Error> {
        let arg = self.args.get(index).ok_or_else(|| no_arg(index))?;
        let found = self.registry.cast(arg.as_ref());
        found.ok_or_else(|| mismatch("&", RustType::of::<T>(), &arg.describe()))
    }

    /// As [`arg`](Self::arg), to change it.
    ///
    /// # Errors
    ///
    /// Also if it was passed as a shared reference.
    pub fn arg_mut<T: ?Sized + 'static>(&mut self, index: usize) -> Result<&mut T, Error> {
        let arg = self.args.get_mut(index).ok_or_else(|| no_arg(index))?;
        if lend_as::<T>(self.registry, arg).is_none() {
            return Err(mismatch("&mut ", RustType::of::<T>(), &arg.describe()));
        }
        Ok(lend_as(self.registry, arg).expect("the cast was tried"))
    }

    /// Takes an argument as it was passed, to keep it or to return a borrow of it. `()` takes its
    /// place.
    ///
    /// # Errors
    ///
    /// If there is no such argument.
    pub fn take_arg(&mut self, index: usize) -> Result<Value<'a>, Error> {
        self.args.get_mut(index).map(mem::take).ok_or_else(|| no_arg(index))
    }

    /// All arguments.
    pub fn args(&self) -> &[Value<'a>] {
        self.args
    }
}

fn lend_as<'v, T: ?Sized + 'static>(
    registry: &Registry,
    value: &'v mut Value<'_>,
) -> Option<&'v mut T> {
    match value.lend() {
        Value::Mut(target) => registry.cast_mut(target),
        _ => None,
    }
}

fn no_arg(index: usize) -> Error {
    Error::new(ErrorKind::ArgCount, format!("there is no argument {index}"))
}
