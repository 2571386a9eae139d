//! Finding and listing members. Each handle is a fresh copy of a root.

use std::sync::Arc;

use foldhash::HashSet;

use super::Class;
use super::memo::{Query, digest};
use crate::error::list;
use crate::hierarchy::{FieldRoot, Hierarchy, Root, Roots};
use crate::{Constructor, Error, ErrorKind, Field, MemberKind, Method, Type};

impl Class {
    /// The public method with exactly these parameter types: the class's own, or else that of its
    /// nearest superclass, or else that of its most specific interface.
    ///
    /// An interface's static methods are not inherited. Of a Rust type's methods with one
    /// signature, the inherent one comes before a trait's.
    ///
    /// # Errors
    ///
    /// If there is none, or two traits each have one, or the initialiser has failed.
    #[inline(always)]
    pub fn method(&self, name: &str, params: &[Type]) -> Result<Method, Error> {
        Ok(Method::new(self.registry.clone(), self.method_root(name, params, digest(params))?))
    }

    fn method_root(&self, name: &str, params: &[Type], digest: u64) -> Result<Arc<Root>, Error> {
        match (Query { class: self.id, name, params, digest }).recall(self.registry.epoch()) {
            Some(root) => Ok(root),
            None => self.find_method(name, params),
        }
    }

    #[cold]
    fn find_method(&self, name: &str, params: &[Type]) -> Result<Arc<Root>, Error> {
        self.initialise()?;
        let hierarchy = self.registry.hierarchy();
        let Some(root) = self.choose(&hierarchy, self.public(&hierarchy, name, params.iter()))?
        else {
            return Err(self.no_method(&hierarchy, name, params, &self.public_roots(&hierarchy)));
        };
        // Else this is the initialiser's own lookup, which may yet fail.
        if self.identity().initialisation.is_done() {
            Query { class: self.id, name, params, digest: digest(params) }
                .remember(hierarchy.epoch, root);
        }
        Ok(root.clone())
    }

    /// The method with exactly these parameter types that the class itself declares, even if it is
    /// private.
    ///
    /// # Errors
    ///
    /// As [`method`](Self::method).
    pub fn declared_method(&self, name: &str, params: &[Type]) -> Result<Method, Error> {
        self.initialise()?;
        let hierarchy = self.registry.hierarchy();
        let roots = hierarchy.roots(self.id);
        let found = taking(&hierarchy, roots.methods_named(name), params.iter()).collect();
        match self.choose(&hierarchy, found)? {
            Some(root) => Ok(self.method_handle(root)),
            None => Err(self.no_method(&hierarchy, name, params, &visible(&roots.methods))),
        }
    }

    /// All public methods, inherited ones too, by name.
    pub fn methods(&self) -> Vec<Method> {
        let hierarchy = self.registry.hierarchy();
        self.public_roots(&hierarchy).into_iter().map(|root| self.method_handle(root)).collect()
    }

    /// The methods that the class itself declares, private ones too, by name.
    pub fn declared_methods(&self) -> Vec<Method> {
        let hierarchy = self.registry.hierarchy();
        let roots = visible(&hierarchy.roots(self.id).methods);
        roots.into_iter().map(|root| self.method_handle(root)).collect()
    }

    /// The public constructor with exactly these parameter types. Constructors are not inherited.
    ///
    /// # Errors
    ///
    /// If there is none, or the initialiser has failed.
    pub fn constructor(&self, params: &[Type]) -> Result<Constructor, Error> {
        self.find_constructor(params, |root| !root.def.is_private)
    }

    /// As [`constructor`](Self::constructor), even if it is private.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn declared_constructor(&self, params: &[Type]) -> Result<Constructor, Error> {
        self.find_constructor(params, |_| true)
    }

    fn find_constructor(
        &self,
        params: &[Type],
        is_wanted: fn(&&Arc<Root>) -> bool,
    ) -> Result<Constructor, Error> {
        self.initialise()?;
        let hierarchy = self.registry.hierarchy();
        let roots = &hierarchy.roots(self.id).constructors;
        let found = taking(&hierarchy, roots, params.iter()).filter(is_wanted).collect();
        if let Some(root) = self.choose(&hierarchy, found)? {
            return Ok(Constructor::new(self.method_handle(root)));
        }
        let others: Vec<_> = visible(roots).into_iter().filter(is_wanted).collect();
        Err(self.no_overload(&format!("constructor({})", list(params)), &others))
    }

    /// The public constructors.
    pub fn constructors(&self) -> Vec<Constructor> {
        let mut constructors = self.declared_constructors();
        constructors.retain(|constructor| !constructor.is_private());
        constructors
    }

    /// The constructors, private ones too.
    pub fn declared_constructors(&self) -> Vec<Constructor> {
        let hierarchy = self.registry.hierarchy();
        let roots = visible(&hierarchy.roots(self.id).constructors);
        roots.into_iter().map(|root| Constructor::new(self.method_handle(root))).collect()
    }

    /// The public field with this name: the class's own, or else its nearest supertype's.
    ///
    /// # Errors
    ///
    /// If there is none, or the initialiser has failed.
    pub fn field(&self, name: &str) -> Result<Field, Error> {
        self.initialise()?;
        let hierarchy = self.registry.hierarchy();
        let classes = hierarchy.supertypes(self.id).iter();
        let mut named = classes.flat_map(|&class| hierarchy.roots(class).fields_named(name));
        let found = self.field_handles(named.find(|root| !root.def.is_private)).pop();
        found.ok_or_else(|| self.no_field(name, &self.fields()))
    }

    /// The field with this name that the class itself declares, even if it is private.
    ///
    /// # Errors
    ///
    /// As [`field`](Self::field).
    pub fn declared_field(&self, name: &str) -> Result<Field, Error> {
        self.initialise()?;
        let found =
            self.field_handles(self.registry.hierarchy().roots(self.id).fields_named(name)).pop();
        found.ok_or_else(|| self.no_field(name, &self.declared_fields()))
    }

    fn no_field(&self, name: &str, known: &[Field]) -> Error {
        let known = known.iter().map(Field::name);
        Error::unknown(ErrorKind::NoSuchMember, format!("{self} has no field"), name, known)
    }

    /// The public fields: the class's own in their order, then those that it inherits.
    pub fn fields(&self) -> Vec<Field> {
        let hierarchy = self.registry.hierarchy();
        let all =
            hierarchy.supertypes(self.id).iter().flat_map(|&class| &hierarchy.roots(class).fields);
        let mut names = HashSet::default();
        self.field_handles(all.filter(|root| !root.def.is_private && names.insert(&root.def.name)))
    }

    /// The fields that the class itself declares, private ones too, in their order.
    pub fn declared_fields(&self) -> Vec<Field> {
        self.field_handles(&self.registry.hierarchy().roots(self.id).fields)
    }

    fn field_handles<'w>(&self, roots: impl IntoIterator<Item = &'w Arc<FieldRoot>>) -> Vec<Field> {
        let visible = roots.into_iter().filter(|root| !root.is_hidden);
        visible.map(|root| Field::new(self.registry.clone(), root.clone())).collect()
    }

    /// The root that has taken the place of a `stale` one of this class.
    #[cold]
    pub(crate) fn renew(&self, stale: &Root) -> Result<Arc<Root>, Error> {
        let (hierarchy, def) = (self.registry.hierarchy(), &stale.def);
        let roots = hierarchy.roots(self.id);
        let named = match stale.kind {
            MemberKind::Constructor => &roots.constructors,
            _ => roots.methods_named(&def.name),
        };
        let found = taking(&hierarchy, named, def.param_types())
            .filter(|root| !root.is_hidden)
            .min_by_key(|root| root.def.declaring_trait() != def.declaring_trait());
        found.cloned().ok_or_else(|| {
            let signature = format!("{}({})", def.name, list(def.param_types()));
            let message = format!("{self} has been redefined, and no longer has {signature}");
            Error::new(ErrorKind::NoSuchMember, message)
        })
    }

    fn method_handle(&self, root: &Arc<Root>) -> Method {
        Method::new(self.registry.clone(), root.clone())
    }

    /// The public methods with one signature.
    fn public<'w, 't>(
        &self,
        hierarchy: &'w Hierarchy,
        name: &str,
        params: impl ExactSizeIterator<Item = &'t Type> + Clone,
    ) -> Vec<&'w Arc<Root>> {
        let declares = |class| {
            let named = hierarchy.roots(class).methods_named(name);
            taking(hierarchy, named, params.clone()).filter(|root| !root.def.is_private)
        };
        let found = hierarchy.inherited(self.id, declares, |root| root.def.is_static);
        found.into_iter().map(|(_, root)| root).collect()
    }

    /// The public methods that are called `name`.
    #[cfg(feature = "serde")]
    pub(crate) fn overloads(&self, name: &str) -> Vec<Method> {
        let hierarchy = self.registry.hierarchy();
        let roots = self.public_among(&hierarchy, |roots| roots.methods_named(name));
        roots.into_iter().map(|root| self.method_handle(root)).collect()
    }

    fn public_roots<'w>(&self, hierarchy: &'w Hierarchy) -> Vec<&'w Arc<Root>> {
        self.public_among(hierarchy, |roots| &roots.methods)
    }

    fn public_among<'w>(
        &self,
        hierarchy: &'w Hierarchy,
        pick: impl Fn(&'w Roots) -> &'w [Arc<Root>],
    ) -> Vec<&'w Arc<Root>> {
        let declared =
            hierarchy.supertypes(self.id).iter().flat_map(|&id| pick(hierarchy.roots(id)));
        let is_member = |root: &&Arc<Root>| {
            let members = self.public(hierarchy, &root.def.name, root.def.param_types());
            foremost(members).iter().any(|member| Arc::ptr_eq(member, root))
        };
        let mut members: Vec<_> = declared.filter(is_member).collect();
        members.sort_by_key(|root| &root.def.name);
        members
    }

    /// Of members with one signature, the one whose result is a subtype of the others'.
    fn choose<'w>(
        &self,
        hierarchy: &Hierarchy,
        members: Vec<&'w Arc<Root>>,
    ) -> Result<Option<&'w Arc<Root>>, Error> {
        let members = foremost(members);
        // Rust's methods do not merge as those of Java's interfaces do.
        let is_distinct = |pair: &[&Arc<Root>]| {
            pair[0].class == pair[1].class
                || pair.iter().all(|root| root.def.trait_method.is_some())
        };
        if members.windows(2).any(is_distinct) {
            let source = |root: &&Arc<Root>| match root.def.declaring_trait() {
                Some(declaring) => declaring.name(),
                None => hierarchy.identity(root.class).name.to_string(),
            };
            let mut sources: Vec<_> = members.iter().map(source).collect();
            sources.sort();
            let (def, sources) = (&members[0].def, list(sources));
            let signature = format!("{}({})", def.name, list(def.param_types()));
            let message = format!("{self} has several `{signature}`, from {sources}");
            return Err(Error::new(ErrorKind::Ambiguous, message));
        }
        let returns = |root: &Root| hierarchy.class_of(&root.def.returns);
        Ok(members.into_iter().reduce(|best, next| match returns(next).zip(returns(best)) {
            Some((this, that)) if this != that && hierarchy.is_subtype(this, that) => next,
            _ => best,
        }))
    }

    fn no_method(
        &self,
        hierarchy: &Hierarchy,
        name: &str,
        params: &[Type],
        known: &[&Arc<Root>],
    ) -> Error {
        let signature = format!("{}({})", name.escape_debug(), list(params));
        let mut own =
            taking(hierarchy, hierarchy.roots(self.id).methods_named(name), params.iter());
        if own.any(|root| root.def.is_private && !root.is_hidden) {
            let message = format!("{self}.{signature} is private: find it with `declared_method`");
            return Error::new(ErrorKind::NoSuchMember, message);
        }
        let overloads: Vec<_> =
            known.iter().copied().filter(|root| root.def.name == name).collect();
        if overloads.is_empty() {
            return self.no_method_named(name, known.iter().map(|root| &*root.def.name));
        }
        self.no_overload(&format!("method {signature}"), &overloads)
    }

    pub(crate) fn no_method_named<'n>(
        &self,
        name: &str,
        known: impl Iterator<Item = &'n str>,
    ) -> Error {
        Error::unknown(ErrorKind::NoSuchMember, format!("{self} has no method"), name, known)
    }

    fn no_overload(&self, wanted: &str, others: &[&Arc<Root>]) -> Error {
        let mut message = format!("{self} has no {wanted}");
        if !others.is_empty() {
            message += &format!("; it has {}", list(others.iter().map(|r| self.method_handle(r))));
        }
        Error::new(ErrorKind::NoSuchMember, message)
    }
}

/// Those of `roots` that have these parameter types.
fn taking<'w, 't>(
    hierarchy: &'w Hierarchy,
    roots: &'w [Arc<Root>],
    params: impl ExactSizeIterator<Item = &'t Type> + Clone,
) -> impl Iterator<Item = &'w Arc<Root>> {
    roots.iter().filter(move |root| hierarchy.same_types(root.def.param_types(), params.clone()))
}

fn visible(roots: &[Arc<Root>]) -> Vec<&Arc<Root>> {
    roots.iter().filter(|root| !root.is_hidden).collect()
}

/// Of members with one signature, those that are neither hidden nor behind an inherent method.
fn foremost(mut members: Vec<&Arc<Root>>) -> Vec<&Arc<Root>> {
    if let Some(inherent) = members.iter().find(|root| root.def.trait_method.is_none()) {
        let class = inherent.class;
        members.retain(|root| root.class != class || root.def.trait_method.is_none());
    }
    members.retain(|root| !root.is_hidden);
    members
}
