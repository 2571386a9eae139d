//! Changes to a hierarchy. They run under the registry's lock, so they neither run nor drop
//! anything of the user's: what they replace goes to [`Retired`].

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::initialisation::Initialisation;
use super::{ClassId, Edge, Hierarchy, Identity, Node, Shape};
use crate::expansion::{Cast, Part, linked};
use crate::name::NameKey;
use crate::value::{RustType, short_name};
use crate::{ClassDef, ClassKind, Error, ErrorKind, Type};

/// What an edit has replaced, to be dropped once the lock is released.
pub(crate) type Retired = Vec<Arc<Node>>;

impl Hierarchy {
    /// The classes that the macros linked into the program. If two have one name, the error is
    /// left to whoever asks for that name.
    pub fn linked() -> Self {
        let mut hierarchy = Self::default();
        let mut linker =
            Linker { hierarchy: &mut hierarchy, retired: &mut Vec::new(), checks_names: false };
        for rust in linked::types() {
            linker.link(rust, &[], false).expect("only a name or a closure can be in the way");
        }
        hierarchy
    }

    /// Adds the class of `rust`, from its linked parts and `extra` ones, after its supertypes.
    pub fn register(
        &mut self,
        rust: &'static RustType,
        extra: &[&'static Part],
        retired: &mut Retired,
    ) -> Result<ClassId, Error> {
        if extra.is_empty() && !linked::knows(rust) && self.by_type(rust).is_none() {
            return Err(Self::unknown_type(rust));
        }
        Linker { hierarchy: self, retired, checks_names: true }.link(rust, extra, false)
    }

    pub fn unknown_type(rust: &RustType) -> Error {
        let advice = if linked::knows(rust) {
            "it is not registered here"
        } else if rust.path().starts_with("alloc::boxed::Box<") {
            "name what is in the box, as `&mut *boxed` does"
        } else if rust.path().starts_with("dyn ") && rust.path().contains(" + ") {
            "name a marked trait alone, and make the others its supertraits"
        } else {
            "mark it #[reflect], and if it is generic, `register!` it"
        };
        Error::new(ErrorKind::NoSuchClass, format!("{} has no class: {advice}", rust.path()))
    }

    pub fn define(&mut self, def: &ClassDef) -> Result<ClassId, Error> {
        self.check_name(&def.name)?;
        if Type::named(&def.name).is_built_in() && def.rust.is_none() {
            return Err(bad_definition(def, "that is the name of a built-in type"));
        }
        if let Some(other) = def.rust.and_then(|rust| self.by_type(rust)) {
            let (name, other) = (&def.name, &self.identity(other).name);
            let message = format!("cannot define {name}: its Rust type has the class {other}");
            return Err(Error::new(ErrorKind::Duplicate, message));
        }
        check_members(def)?;
        let (superclass, interfaces) = self.supertypes_of(def)?;
        if superclass.is_some() && (def.kind == ClassKind::Interface || def.rust.is_some()) {
            return Err(bad_definition(
                def,
                "an interface or a Rust type cannot be given a superclass",
            ));
        }
        let edge = |to| Edge { to, cast: None };
        Ok(self.push(Shape {
            identity: identity(def.name.clone(), def.kind, def.rust),
            superclass: superclass.map(edge),
            interfaces: interfaces.into_iter().map(edge).collect(),
            parts: Vec::new(),
            defined: Some(Arc::new(def.members.clone())),
        }))
    }

    pub fn redefine(&mut self, def: &ClassDef, retired: &mut Retired) -> Result<ClassId, Error> {
        let class = match def.rust.and_then(|rust| self.by_type(rust)) {
            Some(class) if self.identity(class).name == def.name => class,
            _ => self.by_name(&def.name)?,
        };
        let shape = &self.node(class).shape;
        let (superclass, interfaces) = self.supertypes_of(def)?;
        let is_direct = |class| shape.edges().any(|edge| edge.to == class);
        if def.kind != shape.identity.kind
            || def.rust.is_some_and(|rust| Some(rust) != shape.identity.rust)
            || !superclass.into_iter().chain(interfaces).all(is_direct)
        {
            return Err(bad_definition(
                def,
                "a redefinition cannot change the kind, type or supertypes",
            ));
        }
        check_members(def)?;
        self.replace(
            class,
            Shape { defined: Some(Arc::new(def.members.clone())), ..shape.clone() },
            retired,
        );
        Ok(class)
    }

    /// Forgets what has been worked out about `class`. Handles that exist carry on as they were.
    pub fn drop_cache(&mut self, class: ClassId, retired: &mut Retired) {
        let node = &mut self.nodes[class.0 as usize];
        let fresh = Node::new(node.shape.clone(), node.stale.clone());
        retired.push(mem::replace(node, fresh));
    }

    /// Gives `class` a new shape, and marks as stale each class whose accessors may have chosen
    /// one of its methods: its supertypes, and the interfaces of its subtypes.
    fn replace(&mut self, class: ClassId, shape: Shape, retired: &mut Retired) {
        for edge in shape.edges() {
            if self.node(class).shape.edges().all(|known| known.to != edge.to) {
                self.subtypes.entry(edge.to).or_default().push(class);
            }
        }
        let subtypes = self.subtypes(class).into_iter();
        let above = subtypes.flat_map(|subtype| self.supertypes(subtype)).copied();
        let mut affected: Vec<_> = above
            .filter(|&other| self.is_interface(other) || self.is_subtype(class, other))
            .collect();
        affected.sort_unstable_by_key(|class| class.0);
        affected.dedup();
        for other in affected {
            let node = &mut self.nodes[other.0 as usize];
            node.stale.store(true, Ordering::Relaxed);
            let shape = if other == class { &shape } else { &node.shape };
            let fresh = Node::new(shape.clone(), Arc::default());
            retired.push(mem::replace(node, fresh));
        }
    }

    fn supertypes_of(&self, def: &ClassDef) -> Result<(Option<ClassId>, Vec<ClassId>), Error> {
        let find = |name: &str, as_interface: bool| {
            let class = self.by_name(name).map_err(|error| {
                Error::new(error.kind(), format!("cannot define {}: {error}", def.name))
            })?;
            match (self.is_interface(class), as_interface) {
                (true, false) => {
                    Err(bad_definition(def, &format!("it extends the interface {name}")))
                }
                (false, true) => {
                    Err(bad_definition(def, &format!("it implements the class {name}")))
                }
                _ => Ok(class),
            }
        };
        let superclass = def.superclass.as_ref().map(|name| find(name, false)).transpose()?;
        let interfaces = def.interfaces.iter().map(|name| find(name, true));
        Ok((superclass, interfaces.collect::<Result<_, _>>()?))
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        if self.by_name.contains_key(name) {
            let message = format!("there is a class named `{}` already", name.escape_debug());
            return Err(Error::new(ErrorKind::Duplicate, message));
        }
        Ok(())
    }

    fn push(&mut self, shape: Shape) -> ClassId {
        let class = ClassId(u32::try_from(self.nodes.len()).expect("memory runs out first"));
        self.by_name.entry(shape.identity.name.clone()).or_default().push(class);
        self.by_type.extend(shape.identity.rust.map(|rust| (rust.id(), class)));
        shape.edges().for_each(|edge| self.subtypes.entry(edge.to).or_default().push(class));
        self.nodes.push(Node::new(shape, Arc::default()));
        class
    }
}

/// Makes classes of what the macros generated.
struct Linker<'w> {
    hierarchy: &'w mut Hierarchy,
    retired: &'w mut Retired,
    checks_names: bool,
}

impl Linker<'_> {
    fn link(
        &mut self,
        rust: &'static RustType,
        extra: &[&'static Part],
        is_interface: bool,
    ) -> Result<ClassId, Error> {
        let existing = self.hierarchy.by_type(rust);
        let mut shape = match existing {
            Some(class) if extra.is_empty() => return Ok(class),
            Some(class) => self.hierarchy.node(class).shape.clone(),
            None => self.empty_shape(rust, extra, is_interface)?,
        };
        let known = shape.parts.len();
        for &part in linked::parts_of(rust).iter().chain(extra) {
            if shape.parts.iter().all(|known| known.key != part.key) {
                self.add(&mut shape, part)?;
            }
        }
        let Some(class) = existing else {
            // A supertype may have taken the name since.
            self.check_name(&shape.identity.name)?;
            return Ok(self.hierarchy.push(shape));
        };
        if shape.parts.len() > known {
            self.hierarchy.replace(class, shape, self.retired);
            // Its subtypes may have gained supertypes.
            for subtype in self.hierarchy.subtypes(class) {
                self.hierarchy.drop_cache(subtype, self.retired);
            }
        }
        Ok(class)
    }

    fn empty_shape(
        &self,
        rust: &'static RustType,
        extra: &[&'static Part],
        is_interface: bool,
    ) -> Result<Shape, Error> {
        let name =
            linked::name_of(rust, extra).map_or_else(|| short_name(rust.path()), str::to_owned);
        self.check_name(&name)?;
        let is_interface =
            is_interface || linked::is_trait(rust) || extra.iter().any(|part| part.is_trait());
        let kind = if is_interface { ClassKind::Interface } else { ClassKind::Concrete };
        Ok(Shape {
            identity: identity(name.into(), kind, Some(rust)),
            superclass: None,
            interfaces: Vec::new(),
            parts: Vec::new(),
            defined: None,
        })
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        if self.checks_names { self.hierarchy.check_name(name) } else { Ok(()) }
    }

    fn add(&mut self, shape: &mut Shape, part: &'static Part) -> Result<(), Error> {
        if shape.defined.is_some() {
            let name = &shape.identity.name;
            let message = format!("cannot register {name}: closures have defined its class");
            return Err(Error::new(ErrorKind::Duplicate, message));
        }
        if let Some(cast) = part.superclass {
            shape.superclass = Some(self.edge(cast, false)?);
        }
        for cast in part.interfaces {
            // Most supertraits, such as `Debug`, are nothing to reflection.
            let is_known = (cast.declaration)().is_some()
                || linked::knows(cast.to)
                || self.hierarchy.by_type(cast.to).is_some();
            if is_known || !part.is_trait() {
                shape.interfaces.push(self.edge(cast, true)?);
            }
        }
        shape.parts.push(part);
        Ok(())
    }

    fn edge(&mut self, cast: &'static Cast, is_interface: bool) -> Result<Edge, Error> {
        let has_closures = |class| self.hierarchy.node(class).shape.defined.is_some();
        let is_defined = self.hierarchy.by_type(cast.to).is_some_and(has_closures);
        let declaration = (cast.declaration)().filter(|_| !is_defined);
        let to = self.link(cast.to, declaration.as_slice(), is_interface)?;
        Ok(Edge { to, cast: Some(cast) })
    }
}

fn identity(name: Arc<str>, kind: ClassKind, rust: Option<&'static RustType>) -> Arc<Identity> {
    Arc::new(Identity {
        key: NameKey::new(&name),
        name,
        kind,
        rust,
        initialisation: Initialisation::default(),
    })
}

fn check_members(def: &ClassDef) -> Result<(), Error> {
    if def.kind == ClassKind::Interface && !def.members.constructors.is_empty() {
        return Err(bad_definition(def, "an interface cannot have a constructor"));
    }
    let needs_body = |private| private || def.kind == ClassKind::Concrete;
    match def.members.methods.iter().find(|m| m.is_abstract && needs_body(m.is_private)) {
        Some(method) => {
            Err(bad_definition(def, &format!("its method `{}` needs a body", method.name)))
        }
        None => Ok(()),
    }
}

fn bad_definition(def: &ClassDef, rule: &str) -> Error {
    Error::new(ErrorKind::Definition, format!("cannot define {}: {rule}", def.name))
}
