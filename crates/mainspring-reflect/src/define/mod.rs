//! What a class is made from, whether by closures or by the macros.

mod field;
mod method;
mod projection;
mod thunk;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

pub use self::field::FieldDef;
pub(crate) use self::field::assign;
pub(crate) use self::method::{Body, Closure};
pub use self::method::{ConstructorDef, FromJson, MethodDef, Param, Passing, Slot, ToJson};
pub(crate) use self::projection::Projection;
pub use self::projection::{map_mut, map_ref};
pub use self::thunk::{Status, Thunk};
use crate::value::RustType;
use crate::{BoxError, Value};

/// A class made from closures, for [`Registry::define`](crate::Registry::define) or
/// [`Registry::redefine`](crate::Registry::redefine).
///
/// ```
/// use mainspring_reflect::{ClassDef, ConstructorDef, MethodDef, Registry, Type};
///
/// let add = MethodDef::new("add", |call| {
///     let total = call.receiver_mut::<i64>()?;
///     *total += call.arg::<i64>(0)?;
///     Ok((*total).into())
/// });
/// let class = Registry::new().define(
///     ClassDef::new("Counter")
///         .constructor(ConstructorDef::new(|_| Ok(0_i64)))
///         .method(add.param("step", Type::I64).returns(Type::I64)),
/// )?;
///
/// let mut counter = class.constructor(&[])?.new_instance(())?;
/// let total = class.method("add", &[Type::I64])?.invoke(&mut counter, (5,))?;
/// assert_eq!(total.take::<i64>()?, 5);
/// # Ok::<(), mainspring_reflect::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClassDef {
    pub(crate) name: Arc<str>,
    pub(crate) kind: ClassKind,
    pub(crate) rust: Option<&'static RustType>,
    pub(crate) superclass: Option<Arc<str>>,
    pub(crate) interfaces: Vec<Arc<str>>,
    pub(crate) members: Members,
}

/// What a [`Class`](crate::Class) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClassKind {
    /// A class that can have instances of its own.
    Concrete,
    /// A class that has instances only through its subclasses.
    Abstract,
    /// An interface, such as a trait.
    Interface,
}

/// All of a class that a redefinition replaces.
#[derive(Clone, Default)]
pub(crate) struct Members {
    pub doc: String,
    pub initialisers: Vec<Arc<MethodDef>>,
    pub constructors: Vec<Arc<MethodDef>>,
    /// Sorted by name, once they are normalised.
    pub methods: Vec<Arc<MethodDef>>,
    pub fields: Vec<Arc<FieldDef>>,
}

impl Members {
    /// Drops each member whose place a later one has taken, and sorts the methods. Doing so as each
    /// is added would take quadratic time.
    pub fn normalise(&mut self) {
        let signature = |def: &MethodDef| -> (_, Vec<_>) {
            (def.name.clone(), def.param_types().cloned().collect())
        };
        // Those from the macros do not displace each other: two traits may share a signature.
        let is_added = |def: &MethodDef| def.thunk().is_none();
        keep_last(&mut self.constructors, signature, is_added);
        keep_last(&mut self.methods, signature, is_added);
        keep_last(&mut self.fields, |def| def.name.clone(), |_| true);
        self.methods.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

fn keep_last<D, K: Hash + Eq>(
    defs: &mut Vec<Arc<D>>,
    key: impl Fn(&D) -> K,
    displaces: impl Fn(&D) -> bool,
) {
    let mut taken = HashSet::default();
    defs.reverse();
    defs.retain(|def| match displaces(def) {
        true => taken.insert(key(def)),
        false => !taken.contains(&key(def)),
    });
    defs.reverse();
}

impl ClassDef {
    /// A class with no Rust type of its own. Its instances hold any state.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            kind: ClassKind::Concrete,
            rust: None,
            superclass: None,
            interfaces: Vec::new(),
            members: Members::default(),
        }
    }

    /// A class that has instances only through its subclasses.
    pub fn new_abstract(name: &str) -> Self {
        Self { kind: ClassKind::Abstract, ..Self::new(name) }
    }

    /// An interface. Its methods with bodies are default methods.
    pub fn new_interface(name: &str) -> Self {
        Self { kind: ClassKind::Interface, ..Self::new(name) }
    }

    /// The class of every `T`, for a type that you cannot mark. It can have no superclass.
    pub fn of<T: 'static>(name: &str) -> Self {
        Self { rust: Some(RustType::of::<T>()), ..Self::new(name) }
    }

    /// Names the superclass, which must be in the registry already.
    ///
    /// If that is the class of a Rust type, the state of each instance must be of that type, or
    /// have it as a superclass.
    pub fn extends(self, superclass: &str) -> Self {
        Self { superclass: Some(superclass.into()), ..self }
    }

    /// Adds an interface, which must be in the registry already. An interface extends others so.
    pub fn implements(mut self, interface: &str) -> Self {
        self.interfaces.push(interface.into());
        self
    }

    /// Sets the doc comment.
    pub fn doc(mut self, doc: &str) -> Self {
        doc.clone_into(&mut self.members.doc);
        self
    }

    /// Sets what runs once, at the class's first lookup.
    pub fn initialiser(
        mut self,
        body: impl Fn() -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        let method = MethodDef::new_static("initialiser", move |_| body().map(Value::from));
        self.members.initialisers = vec![Arc::new(method)];
        self
    }

    /// Adds a constructor, in place of any with the same parameter types.
    pub fn constructor(mut self, ConstructorDef(constructor): ConstructorDef) -> Self {
        self.members.constructors.push(Arc::new(constructor));
        self
    }

    /// Adds a method, in place of any with the same name and parameter types.
    pub fn method(mut self, method: MethodDef) -> Self {
        self.members.methods.push(Arc::new(method));
        self
    }

    /// Adds a field, in place of any with the same name.
    pub fn field(mut self, field: FieldDef) -> Self {
        self.members.fields.push(Arc::new(field));
        self
    }
}

impl fmt::Debug for ClassDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClassDef")
            .field("name", &self.name)
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}
