//! Turns one part into definitions of members.
//!
//! Generated code is a row of calls to a [`Describer`]. They are kept out of line, and generic
//! over nothing of the class's own, so that it stays small.

use std::sync::Arc;

use super::part::{Cast, Item, Part};
use super::pass::Pass;
use super::probe::{Probe, Returned};
use crate::define::{Body, FromJson, Passing, Slot, Thunk, ToJson, assign};
use crate::value::RustType;
use crate::{FieldDef, MethodDef, Mut, Param, Type, Value};

/// Gathers the members of one part. Each call but the first for a method adds to that method.
pub struct Describer {
    owner: &'static RustType,
    declaring_trait: Option<&'static RustType>,
    pub(crate) doc: &'static str,
    pub(crate) methods: Vec<(Role, MethodDef)>,
    pub(crate) fields: Vec<FieldDef>,
}

#[derive(PartialEq)]
pub(crate) enum Role {
    Method,
    Constructor,
    Initialiser,
}

impl Describer {
    /// Runs the generated code of `part`.
    pub(crate) fn of(part: &Part) -> Self {
        let declaring_trait = match part.item {
            Item::Inherent => None,
            Item::Implementation => part.interfaces.first().map(|cast| cast.to),
            Item::Trait { .. } => Some(part.owner),
        };
        let (methods, fields) = Default::default();
        let mut describer = Self { owner: part.owner, declaring_trait, doc: "", methods, fields };
        (part.describe)(&mut describer);
        describer
    }

    /// Sets the class's doc comment.
    pub fn doc(&mut self, doc: &'static str) {
        self.doc = doc;
    }

    /// Starts a public static method. `ident` is its name in Rust.
    #[inline(never)]
    pub fn method(&mut self, ident: &'static str, doc: &'static str, thunk: Thunk) {
        let def = MethodDef {
            doc: doc.into(),
            is_static: true,
            trait_method: self.declaring_trait.map(|it| (it, ident)),
            ..MethodDef::with_body(ident.into(), Body::Thunk { thunk, receiver: None })
        };
        self.methods.push((Role::Method, def));
    }

    /// Gives it `&self`, or `&mut self`.
    #[inline(never)]
    pub fn receiver(&mut self, is_exclusive: bool) {
        let passing = if is_exclusive { Passing::Mut } else { Passing::Ref };
        let slot = Slot { ty: self.owner, passing };
        let (_, def) = self.last();
        def.is_static = false;
        if let Body::Thunk { receiver, .. } = &mut def.body {
            *receiver = Some(slot);
        }
    }

    /// Gives it a parameter.
    #[inline]
    pub fn param<P: Pass>(&mut self, name: &'static str, from_json: FromJson) {
        self.add_param(name, RustType::of::<P::Target>(), P::PASSING, from_json);
    }

    #[inline(never)]
    fn add_param(
        &mut self,
        name: &'static str,
        ty: &'static RustType,
        passing: Passing,
        from_json: FromJson,
    ) {
        let slot = Some(Slot { ty, passing });
        let param = Param { name: name.into(), ty: Type::from_rust(ty), slot, from_json };
        self.last().1.params.push(param);
    }

    /// Gives it a result.
    #[inline]
    pub fn returns<R: Returned>(&mut self, _: Probe<R>, to_json: ToJson) {
        self.set_result(RustType::of::<R::Target>(), R::BORROWS, to_json);
    }

    #[inline(never)]
    fn set_result(&mut self, ty: &'static RustType, borrows: bool, to_json: ToJson) {
        let (_, def) = self.last();
        (def.returns, def.borrows, def.to_json) = (Type::from_rust(ty), borrows, to_json);
    }

    /// Gives it another name.
    #[inline(never)]
    pub fn rename(&mut self, name: &'static str) {
        self.last().1.name = name.into();
    }

    /// Makes it private.
    pub fn private(&mut self) {
        self.last().1.is_private = true;
    }

    /// Makes it a trait's required method.
    pub fn required(&mut self) {
        self.last().1.is_abstract = true;
    }

    /// Makes it a constructor.
    pub fn constructor(&mut self) {
        self.rename("new");
        self.last().0 = Role::Constructor;
    }

    /// Makes it an initialiser.
    pub fn initialiser(&mut self) {
        self.last().0 = Role::Initialiser;
    }

    /// Adds a field, at the end of `cast`.
    #[inline]
    pub fn field<T: 'static>(
        &mut self,
        name: &'static str,
        doc: &'static str,
        is_private: bool,
        cast: Cast,
    ) {
        self.add_field(name, doc, is_private, cast, assign::<T>);
    }

    #[inline(never)]
    fn add_field(
        &mut self,
        name: &'static str,
        doc: &'static str,
        is_private: bool,
        cast: Cast,
        assign: fn(Mut<'_>, &mut Value<'_>) -> Option<()>,
    ) {
        self.fields.push(FieldDef {
            name: name.into(),
            doc: doc.into(),
            is_private,
            ty: Type::from_rust(cast.to),
            owner: self.owner,
            target: cast.to,
            projection: Arc::new(cast),
            assign,
        });
    }

    fn last(&mut self) -> &mut (Role, MethodDef) {
        self.methods.last_mut().expect("a method was started")
    }
}
