//! Handles to fields.

use std::fmt;
use std::sync::Arc;

use crate::call::Fit;
use crate::define::{Passing, Projection, Slot};
use crate::hierarchy::{FieldRoot, Path};
use crate::method::NEEDS_ACCESS;
use crate::{Class, Error, ErrorKind, FieldDef, Mut, Registry, Type, Value};

/// A field of a class: a copy of its root, with an accessibility of its own.
///
/// ```
/// use mainspring_reflect::{Class, reflect};
///
/// #[reflect]
/// struct Dog {
///     pub age: u8,
/// }
///
/// let age = Class::of::<Dog>()?.field("age")?;
/// let mut dog = Dog { age: 3 };
/// age.set(&mut dog, 4)?;
/// assert_eq!(age.get(&dog)?.take::<u8>()?, 4);
/// # Ok::<(), mainspring_reflect::Error>(())
/// ```
#[derive(Clone)]
pub struct Field {
    registry: Registry,
    root: Arc<FieldRoot>,
    is_accessible: bool,
}

const FOUND: &str = "the path leads to the field's owner";

impl Field {
    pub(crate) fn new(registry: Registry, root: Arc<FieldRoot>) -> Self {
        Self { registry, root, is_accessible: false }
    }

    /// Reads the field of `receiver`. A scalar is copied, and anything else is borrowed.
    ///
    /// # Errors
    ///
    /// If the field is private and not accessible, or `receiver` is no reference to an instance.
    pub fn get<'a>(&self, receiver: impl Into<Value<'a>>) -> Result<Value<'a>, Error> {
        let mut receiver = receiver.into();
        let (def, path) = self.locate(&mut receiver, "&")?;
        let owner = receiver.try_into_ref().ok().and_then(|receiver| path.get(receiver.state()));
        let field = owner.and_then(|owner| def.projection.get(owner)).expect(FOUND);
        let plain = || Value::copy_scalar(field).or(field.text().map(Value::Str));
        Ok(def.ty.is_built_in().then(plain).flatten().unwrap_or(Value::Ref(field)))
    }

    /// Borrows the field of `receiver` exclusively, as for a call of one of its own methods.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get), and if `receiver` is shared.
    pub fn get_mut<'a>(&self, receiver: impl Into<Value<'a>>) -> Result<Value<'a>, Error> {
        self.borrow_mut(receiver.into()).map(|(_, field)| Value::Mut(field))
    }

    /// Sets the field of `receiver`. `value` passes as an argument by value does.
    ///
    /// # Errors
    ///
    /// As [`get_mut`](Self::get_mut), and if `value` does not fit.
    pub fn set<'a>(
        &self,
        receiver: impl Into<Value<'a>>,
        value: impl Into<Value<'a>>,
    ) -> Result<(), Error> {
        let (def, field) = self.borrow_mut(receiver.into())?;
        let (mut value, slot) = (value.into(), Slot { ty: def.target, passing: Passing::Owned });
        let fits = self.registry.fit(&mut value, slot) == Fit::Ready;
        fits.then(|| (def.assign)(field, &mut value)).flatten().ok_or_else(|| {
            self.error(ErrorKind::ArgType, format!("expects {slot}, but got {}", value.describe()))
        })
    }

    fn borrow_mut<'a>(&self, mut receiver: Value<'a>) -> Result<(Arc<FieldDef>, Mut<'a>), Error> {
        let (def, path) = self.locate(&mut receiver, "&mut ")?;
        let Value::Mut(receiver) = receiver else {
            return Err(self.wrong_receiver(&receiver, "&mut "));
        };
        let field = path.get_mut(receiver.state()).and_then(|owner| def.projection.get_mut(owner));
        Ok((def, field.expect(FOUND)))
    }

    /// The field as it is defined now, and the way from `receiver` to the struct that has it.
    /// A trait object is narrowed to the value behind it.
    fn locate(
        &self,
        receiver: &mut Value<'_>,
        passing: &str,
    ) -> Result<(Arc<FieldDef>, Path), Error> {
        let class = self.declaring_class().initialised()?;
        let def = match self.root.is_stale() {
            true => class.declared_field(self.name())?.root.def.clone(),
            false => self.root.def.clone(),
        };
        if def.is_private && !self.is_accessible {
            return Err(self.error(ErrorKind::Access, NEEDS_ACCESS));
        }
        if matches!(receiver, Value::Unit | Value::None) {
            return Err(self.error(ErrorKind::NoReceiver, "needs a receiver"));
        }
        let hierarchy = self.registry.read();
        loop {
            let target = receiver.as_ref();
            let is_instance = |of| receiver.is_reference() && hierarchy.is_subtype(of, class.id());
            let instance = self.registry.class_in(&hierarchy, target).filter(|&of| is_instance(of));
            if let Some(path) =
                instance.and_then(|_| hierarchy.path(target.state().ty(), def.owner))
            {
                return Ok((def, path));
            }
            if let Err(why) = hierarchy.narrow(receiver) {
                return Err(self.wrong_receiver(receiver, passing).and(why.remedy()));
            }
        }
    }

    fn wrong_receiver(&self, receiver: &Value<'_>, passing: &str) -> Error {
        let (class, actual) = (self.declaring_class(), receiver.describe());
        let problem = format!("expects {passing}{class} as its receiver, but got {actual}");
        self.error(ErrorKind::ReceiverType, problem)
    }

    fn error(&self, kind: ErrorKind, problem: impl fmt::Display) -> Error {
        Error::new(kind, format!("{}.{} {problem}", self.declaring_class(), self.name()))
    }

    /// Sets whether this handle, and later clones of it, may reach a private field.
    pub fn set_accessible(&mut self, is_accessible: bool) {
        self.is_accessible = is_accessible;
    }

    /// Its name. Those of a tuple struct are `0`, `1` and so on.
    pub fn name(&self) -> &str {
        &self.root.def.name
    }

    /// Its doc comment, or nothing.
    pub fn doc(&self) -> &str {
        &self.root.def.doc
    }

    /// Its type.
    pub fn ty(&self) -> &Type {
        &self.root.def.ty
    }

    /// The class that declares it.
    pub fn declaring_class(&self) -> Class {
        self.registry.handle(self.root.class)
    }

    /// Whether it needs [`set_accessible`](Self::set_accessible).
    pub fn is_private(&self) -> bool {
        self.root.def.is_private
    }
}

/// As `Dog.age: u8`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}: {}", self.declaring_class(), self.name(), self.ty())
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Field({self})")
    }
}
