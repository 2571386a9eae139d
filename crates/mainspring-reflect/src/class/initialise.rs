//! Runs a class's initialisers, after those of its superclasses.

use super::Class;
use crate::call::{CallFrame, Callee};
use crate::{Error, ErrorKind, Value};

impl Class {
    pub(crate) fn initialised(self) -> Result<Self, Error> {
        self.initialise().map(|()| self)
    }

    pub(crate) fn initialise(&self) -> Result<(), Error> {
        if self.identity().initialisation.is_done() {
            return Ok(());
        }
        let lineage: Vec<_> = self.registry.hierarchy().lineage(self.id).collect();
        lineage.into_iter().rev().try_for_each(|id| {
            let class = self.registry.handle(id);
            class.identity().initialisation.once(|| class.run_initialisers()).map_err(|cause| {
                Error::new(ErrorKind::Initialiser, format!("cannot initialise {self}: {cause}"))
            })
        })
    }

    fn run_initialisers(&self) -> Result<(), Error> {
        let hierarchy = self.registry.hierarchy();
        // Most classes have none, and a lookup by name should not build their tables.
        let shape = &hierarchy.node(self.id).shape;
        if shape.defined.is_none() && !shape.parts.iter().any(|part| part.has_initialiser) {
            return Ok(());
        }
        let initialisers = hierarchy.members(self.id).initialisers.clone();
        drop(hierarchy);
        initialisers.iter().try_for_each(|def| {
            let callee = Callee { registry: &self.registry, class: self.id, def };
            callee.run_static(CallFrame {
                receiver: &mut Value::Unit,
                args: &mut [],
                result: &mut Value::Unit,
            })
        })
    }
}
