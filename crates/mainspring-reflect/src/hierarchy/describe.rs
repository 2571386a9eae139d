//! Builds a class's tables from its parts, when it is first used.

use std::borrow::Cow;
use std::sync::Arc;

use super::Hierarchy;
use crate::define::Members;
use crate::expansion::{Describer, Item, Part, Role};
use crate::value::RustType;
use crate::{MethodDef, Type};

/// The members of the class that has these parts.
pub(super) fn describe(hierarchy: &Hierarchy, parts: &[&'static Part]) -> Members {
    let mut members = Members::default();
    for part in parts {
        let mut describer = Describer::of(part);
        if matches!(part.item, Item::Implementation) {
            describer.methods.retain_mut(|(_, def)| follow_trait(hierarchy, def));
        }
        members.doc += describer.doc;
        members.fields.extend(describer.fields.into_iter().map(Arc::new));
        for (role, def) in describer.methods {
            let table = match role {
                Role::Method => &mut members.methods,
                Role::Constructor => &mut members.constructors,
                Role::Initialiser => &mut members.initialisers,
            };
            table.push(Arc::new(def));
        }
    }
    // The linker's order is no order. An inherent method comes before a trait's.
    let order = |def: &Arc<MethodDef>| {
        let params: Vec<_> = def.param_types().map(Type::to_string).collect();
        (def.name.clone(), def.declaring_trait().map(RustType::path), params.len(), params)
    };
    members.methods.sort_by_cached_key(order);
    members.constructors.sort_by_cached_key(order);
    members
}

/// Gives the implementation of a trait's method that method's name, and its doc comment if it has
/// none. Returns whether the trait lets it be exposed.
fn follow_trait(hierarchy: &Hierarchy, def: &mut MethodDef) -> bool {
    let Some((declaring_trait, ident)) = def.trait_method else { return true };
    let Some(interface) = hierarchy.by_type(declaring_trait) else { return true };
    let declared = hierarchy
        .members(interface)
        .methods
        .iter()
        .find(|other| other.trait_method == def.trait_method);
    if let Some(declared) = declared {
        def.name = declared.name.clone();
        if def.doc.is_empty() {
            def.doc = Cow::clone(&declared.doc);
        }
    }
    let skips =
        |part: &&Part| matches!(part.item, Item::Trait { skipped } if skipped.contains(&ident));
    !hierarchy.node(interface).shape.parts.iter().any(skips)
}
