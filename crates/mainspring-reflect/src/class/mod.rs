//! Classes, and what can be asked of them apart from their members.

mod initialise;
mod lookup;
mod memo;

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::hierarchy::{ClassId, Identity};
use crate::value::RustType;
use crate::{ClassDef, ClassKind, Error, ErrorKind, Object, Ref, Registry};

/// A class or an interface. It stays the same class through any redefinition.
///
/// ```
/// use mainspring_reflect::{Class, reflect};
///
/// #[reflect]
/// struct Animal {
///     /// How many it stands on.
///     pub legs: u8,
/// }
///
/// #[reflect]
/// struct Dog {
///     #[reflect(superclass)]
///     animal: Animal,
/// }
///
/// let dog = Class::of::<Dog>()?;
/// assert!(Class::of::<Animal>()?.is_assignable_from(&dog));
/// assert_eq!(dog.field("legs")?.doc(), "How many it stands on.");
/// # Ok::<(), mainspring_reflect::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Class {
    registry: Registry,
    id: ClassId,
}

impl Class {
    #[inline]
    pub(crate) fn new(registry: Registry, id: ClassId) -> Self {
        Self { registry, id }
    }

    /// [`Registry::class`] of the global registry.
    ///
    /// # Errors
    ///
    /// If no class has the name, or two do, or its initialiser has failed.
    #[inline]
    pub fn for_name(name: &str) -> Result<Self, Error> {
        Registry::global().class(name)
    }

    /// [`Registry::class_of`] of the global registry.
    ///
    /// # Errors
    ///
    /// If `T` has no class, or its initialiser has failed.
    pub fn of<T: ?Sized + 'static>() -> Result<Self, Error> {
        Registry::global().class_of::<T>()
    }

    /// [`Registry::class_of_value`] of the global registry.
    ///
    /// A trait object has the class of the type behind it if its trait is marked and has the
    /// supertrait [`Any`](std::any::Any). It is then a receiver for all members of that class.
    ///
    /// ```
    /// use mainspring_reflect::{Class, Type, reflect};
    /// use std::any::Any;
    ///
    /// #[reflect]
    /// trait Plugin: Any + Send {}
    ///
    /// struct Counter(i32);
    ///
    /// #[reflect]
    /// impl Plugin for Counter {}
    ///
    /// #[reflect]
    /// impl Counter {
    ///     pub fn add(&mut self, step: i32) -> i32 {
    ///         self.0 += step;
    ///         self.0
    ///     }
    /// }
    ///
    /// let mut plugin: Box<dyn Plugin> = Box::new(Counter(40));
    /// let add = Class::of_value(&*plugin)?.method("add", &[Type::I32])?;
    /// assert_eq!(add.invoke(&mut *plugin, (2,))?.take::<i32>()?, 42);
    /// # Ok::<(), mainspring_reflect::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If its type has no class, its initialiser has failed, or its trait lacks `Any`.
    pub fn of_value<T: ?Sized + 'static>(value: &T) -> Result<Self, Error> {
        Registry::global().class_of_value(value)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.identity().name
    }

    /// Its doc comment, or nothing. It is a copy, since a redefinition may replace it.
    pub fn doc(&self) -> String {
        self.registry.hierarchy().members(self.id).doc.clone()
    }

    /// Whether it is concrete, abstract or an interface.
    pub fn kind(&self) -> ClassKind {
        self.identity().kind
    }

    /// The registry that it is in.
    #[inline]
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The class that it extends.
    pub fn superclass(&self) -> Option<Self> {
        let edge = self.registry.hierarchy().node(self.id).shape.superclass?;
        Some(self.registry.handle(edge.to))
    }

    /// The interfaces that it implements directly or, for an interface, extends; by name.
    pub fn interfaces(&self) -> Vec<Self> {
        let hierarchy = self.registry.hierarchy();
        let edges = hierarchy.node(self.id).shape.interfaces.iter();
        let mut interfaces: Vec<_> = edges.map(|edge| self.registry.handle(edge.to)).collect();
        interfaces.sort_by(|a, b| a.name().cmp(b.name()));
        interfaces.dedup();
        interfaces
    }

    /// Whether `other` is this class or a subtype of it.
    pub fn is_assignable_from(&self, other: &Self) -> bool {
        self.registry == other.registry && self.registry.hierarchy().is_subtype(other.id, self.id)
    }

    /// Whether `value`, which may be an [`Object`] or a trait object, is of this class or a subtype.
    pub fn is_instance<T: ?Sized + 'static>(&self, value: &T) -> bool {
        self.registry.is_instance_in(&self.registry.hierarchy(), Ref::new(value), self.id)
    }

    /// An instance with this state, made without any constructor.
    ///
    /// # Errors
    ///
    /// If the class is not concrete, or it or a superclass has a Rust type that `state` is not.
    pub fn instance_with<S: 'static>(&self, state: S) -> Result<Object, Error> {
        self.adopt(Object::new(state))
    }

    pub(crate) fn adopt(&self, object: Object) -> Result<Object, Error> {
        self.check_concrete()?;
        self.initialise()?;
        let state = object.state().ty();
        let unmet = match self.rust_type() {
            Some(rust) => (rust != state).then_some(rust),
            None => {
                let hierarchy = self.registry.hierarchy();
                let base =
                    hierarchy.lineage(self.id).find_map(|class| hierarchy.identity(class).rust);
                base.filter(|base| hierarchy.path(state, base).is_none())
            }
        };
        let Some(rust) = unmet else { return Ok(object.of_class(self)) };
        let (expected, found) = (rust.name(), state.name());
        let message = format!("the state of a {self} must be {expected}, not {found}");
        Err(Error::new(ErrorKind::ValueType, message))
    }

    pub(crate) fn check_concrete(&self) -> Result<(), Error> {
        if self.kind() == ClassKind::Concrete {
            return Ok(());
        }
        let message = format!("{self} is abstract, and can have no instance of its own");
        Err(Error::new(ErrorKind::Abstract, message))
    }

    /// The class as it is now, to change and hand to [`Registry::redefine`].
    pub fn to_def(&self) -> ClassDef {
        let hierarchy = self.registry.hierarchy();
        let shape = &hierarchy.node(self.id).shape;
        // A name may be shared, and the supertypes of a Rust type go without saying.
        let name = |edge: &crate::hierarchy::Edge| {
            edge.cast.is_none().then(|| hierarchy.identity(edge.to).name.clone())
        };
        ClassDef {
            name: shape.identity.name.clone(),
            kind: shape.identity.kind,
            rust: shape.identity.rust,
            superclass: shape.superclass.as_ref().and_then(name),
            interfaces: shape.interfaces.iter().filter_map(name).collect(),
            members: hierarchy.members(self.id).clone(),
        }
    }

    /// Drops the tables of the members that it declares, and their accessors. The next lookup
    /// builds them again. Handles that exist keep their accessors.
    pub fn drop_cache(&self) {
        self.registry.edit(|hierarchy, retired| hierarchy.drop_cache(self.id, retired));
    }

    #[inline]
    pub(crate) fn id(&self) -> ClassId {
        self.id
    }

    pub(crate) fn rust_type(&self) -> Option<&'static RustType> {
        self.identity().rust
    }

    fn identity(&self) -> &Identity {
        self.registry.identity(self.id)
    }
}

impl Hash for Class {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// Its name.
impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Class({self})")
    }
}
