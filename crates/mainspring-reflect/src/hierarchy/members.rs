//! Java's rules for which methods a class has, and which of them a call runs.

use std::sync::Arc;

use super::{ClassId, Hierarchy};
use crate::MethodDef;
use crate::define::Body;

/// Those of `sorted` that are called `name`.
pub(super) fn named<'m, M>(sorted: &'m [M], name: &str, name_of: impl Fn(&M) -> &str) -> &'m [M] {
    // Names mostly differ in length, so a scan beats a search until there are many.
    let start = match sorted.len() {
        ..32 => sorted.iter().take_while(|member| name_of(member) != name).count(),
        _ => sorted.partition_point(|member| name_of(member) < name),
    };
    let rest = &sorted[start..];
    &rest[..rest.iter().take_while(|member| name_of(member) == name).count()]
}

/// Why a call has nothing to run.
pub(crate) enum NoBody {
    Abstract,
    /// These interfaces each have a default.
    Conflict(Vec<ClassId>),
}

impl Hierarchy {
    /// The members of `class` with one signature, given the public methods that each class
    /// `declares` with it.
    ///
    /// They are those of the class or of its nearest superclass that has any. Failing that, they
    /// are the instance methods of its interfaces, without those that another of them overrides.
    pub fn inherited<M: Copy, I: Iterator<Item = M>>(
        &self,
        class: ClassId,
        declares: impl Fn(ClassId) -> I,
        is_static: impl Fn(M) -> bool,
    ) -> Vec<(ClassId, M)> {
        let declared = |class| declares(class).map(move |method| (class, method));
        for class in self.lineage(class) {
            let found: Vec<_> = declared(class).collect();
            if !found.is_empty() {
                return found;
            }
        }
        let interfaces = self.supertypes(class).iter().filter(|&&class| self.is_interface(class));
        let methods = interfaces.flat_map(|&interface| declared(interface));
        let all: Vec<_> = methods.filter(|&(_, method)| !is_static(method)).collect();
        let is_overridden =
            |this| all.iter().any(|&(other, _)| other != this && self.is_subtype(other, this));
        all.iter().copied().filter(|&(interface, _)| !is_overridden(interface)).collect()
    }

    /// The method that runs when the public instance method `called` gets a `receiver`.
    pub fn select(
        &self,
        receiver: ClassId,
        called: &MethodDef,
    ) -> Result<(ClassId, &Arc<MethodDef>), NoBody> {
        let overrides = |method: &&Arc<MethodDef>| {
            // Rust keeps apart the methods of two traits, even if they look the same.
            let traits = method.declaring_trait().zip(called.declaring_trait());
            !method.is_private
                && !method.is_static
                && traits.is_none_or(|(this, that)| this == that)
                && self.same_types(method.param_types(), called.param_types())
        };
        let declares = |class| {
            named(&self.members(class).methods, &called.name, |method| &method.name)
                .iter()
                .filter(overrides)
        };
        // The usual case of `inherited`, without its list.
        for class in self.lineage(receiver) {
            let mut declared = declares(class);
            match (declared.next(), declared.next()) {
                (None, _) => {}
                (Some(only), None) if !only.is_abstract => return Ok((class, only)),
                _ => break,
            }
        }
        let mut found = self.inherited(receiver, declares, |_| false);
        found.retain(|(_, method)| !matches!(method.body, Body::Missing));
        match found[..] {
            [] => Err(NoBody::Abstract),
            [only] => Ok(only),
            // One class has both an inherent method and a trait's, or several interfaces a default.
            [first, .., last] => {
                let itself = found.iter().find(|(_, method)| std::ptr::eq(&***method, called));
                let of_its_trait = found.iter().find(|(_, method)| {
                    called.trait_method.is_some()
                        && method.declaring_trait() == called.declaring_trait()
                });
                match (first.0 == last.0, of_its_trait) {
                    (true, _) => Ok(*itself.or(of_its_trait).unwrap_or(&first)),
                    (false, Some(&chosen)) => Ok(chosen),
                    (false, None) => Err(NoBody::Conflict(found.iter().map(|m| m.0).collect())),
                }
            }
        }
    }
}
