//! What one attribute knows of a class, and the casts to its supertypes and fields.

use std::any::TypeId;

use super::describe::Describer;
use crate::define::Projection;
use crate::value::RustType;
use crate::{Mut, Object, Ref};

/// What one attribute knows of a class.
pub struct Part {
    /// The type whose class it is.
    pub owner: &'static RustType,
    /// The `K` of its [`Marked`], which tells it from the other parts of that class.
    pub key: TypeId,
    /// What the attribute was on.
    pub item: Item,
    /// The class's name, if the attribute gave one.
    pub name: Option<&'static str>,
    /// The way to the superclass.
    pub superclass: Option<&'static Cast>,
    /// The ways to the trait that it implements, or to the supertraits.
    pub interfaces: &'static [Cast],
    /// Whether `describe` adds an initialiser.
    pub has_initialiser: bool,
    /// Adds its members.
    pub describe: fn(&mut Describer),
}

/// What an attribute was on.
pub enum Item {
    /// A struct or an enum, or an inherent `impl` block.
    Inherent,
    /// The `impl` block of the trait in `interfaces`.
    Implementation,
    /// A trait.
    Trait {
        /// The methods that its implementations must not expose either.
        skipped: &'static [&'static str],
    },
}

impl Part {
    pub(crate) fn is_trait(&self) -> bool {
        matches!(self.item, Item::Trait { .. })
    }
}

/// Implemented once for each attribute. `K` is [`Declaration`], a [`Block`], or `dyn Trait`.
#[diagnostic::on_unimplemented(message = "`{Self}` has no #[reflect] on its `impl` of `{K}`")]
pub trait Marked<K: ?Sized> {
    /// What the attribute knows.
    const PART: &'static Part;
}

/// The key of the part of a struct, an enum or a trait.
pub struct Declaration;

/// The key of the part of an inherent `impl` block, by a hash of its source.
pub struct Block<const HASH: u64>;

/// A way from one type to another: a field of it, or a trait object.
pub struct Cast {
    pub(crate) to: &'static RustType,
    shared: fn(&mut Ref<'_>) -> bool,
    exclusive: fn(&mut Mut<'_>) -> bool,
    pub(crate) owned: Option<OwnedCast>,
    /// The part of a supertype's declaration, which the linker may have missed. Without it, an
    /// implementation would expose the methods that its trait skips.
    pub(crate) declaration: fn() -> Option<&'static Part>,
}

/// How a box becomes a `Box<dyn Trait>`.
pub(crate) struct OwnedCast {
    /// `Box<dyn Trait>`
    pub boxed: &'static RustType,
    /// Makes the state a `dyn Trait`.
    pub cast: fn(Object) -> Result<Object, Object>,
    /// Makes that state a `Box<dyn Trait>`.
    pub rebox: fn(Object) -> Result<Object, Object>,
}

impl Cast {
    /// The way to a field of type `T`.
    pub const fn field<T: 'static>(
        shared: fn(&mut Ref<'_>) -> bool,
        exclusive: fn(&mut Mut<'_>) -> bool,
    ) -> Self {
        Self { to: RustType::of::<T>(), shared, exclusive, owned: None, declaration: || None }
    }

    /// The way to the trait object `T`.
    pub const fn unsize<T: ?Sized + 'static>(
        shared: fn(&mut Ref<'_>) -> bool,
        exclusive: fn(&mut Mut<'_>) -> bool,
        cast: fn(Object) -> Result<Object, Object>,
    ) -> Self {
        let rebox = |object: Object| object.unwrap_state::<T>().map(Object::new);
        let owned = Some(OwnedCast { boxed: RustType::of::<Box<T>>(), cast, rebox });
        Self { to: RustType::of::<T>(), shared, exclusive, owned, declaration: || None }
    }

    /// The same way, as one to a supertype that may have a marked declaration.
    pub const fn to_supertype(self, declaration: fn() -> Option<&'static Part>) -> Self {
        Self { declaration, ..self }
    }
}

impl Projection for Cast {
    #[inline]
    fn follow(&self, from: &mut Ref<'_>) -> bool {
        (self.shared)(from)
    }

    #[inline]
    fn follow_mut(&self, from: &mut Mut<'_>) -> bool {
        (self.exclusive)(from)
    }
}

/// Takes `step` from a box, if it holds an `S`.
pub fn map_box<S: ?Sized + 'static, T: ?Sized + 'static>(
    from: Object,
    step: impl FnOnce(Box<S>) -> Box<T>,
) -> Result<Object, Object> {
    from.unwrap_state().map(step).map(Object::from_box)
}
