//! Ways from a Rust type to the superclass inside it, or to a trait that it implements.

use foldhash::HashSet;

use super::{ClassId, Hierarchy};
use crate::define::Projection;
use crate::expansion::Cast;
use crate::value::RustType;
use crate::{Mut, Object, Ref};

/// The casts that lead from one type to another.
#[derive(Clone, Default)]
pub(crate) struct Path(Vec<&'static Cast>);

impl Path {
    pub const EMPTY: &Self = &Self(Vec::new());

    pub fn then(mut self, cast: &'static Cast) -> Self {
        self.0.push(cast);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Projection for Path {
    #[inline]
    fn follow(&self, from: &mut Ref<'_>) -> bool {
        self.0.iter().all(|cast| cast.follow(from))
    }

    #[inline]
    fn follow_mut(&self, from: &mut Mut<'_>) -> bool {
        self.0.iter().all(|cast| cast.follow_mut(from))
    }
}

impl Hierarchy {
    /// The way from a `from` to the `to` that it is, through the nearest class that has one.
    pub fn path(&self, from: &RustType, to: &RustType) -> Option<Path> {
        if from == to {
            return Some(Path::default());
        }
        let mut casts = Vec::new();
        self.search(from, &|cast| cast.to == to, &mut casts, &mut HashSet::default())
            .then_some(Path(casts))
    }

    /// Extends `casts` until its last `is_goal`. The depth is that of types nested in the source.
    fn search(
        &self,
        from: &RustType,
        is_goal: &dyn Fn(&Cast) -> bool,
        casts: &mut Vec<&'static Cast>,
        dead_ends: &mut HashSet<ClassId>,
    ) -> bool {
        let Some(class) = self.by_type(from).filter(|class| !dead_ends.contains(class)) else {
            return false;
        };
        for cast in self.node(class).shape.edges().filter_map(|edge| edge.cast) {
            casts.push(cast);
            if is_goal(cast) || self.search(cast.to, is_goal, casts, dead_ends) {
                return true;
            }
            casts.pop();
        }
        // Only an interface can be reached twice.
        if self.is_interface(class) && !self.node(class).shape.interfaces.is_empty() {
            dead_ends.insert(class);
        }
        false
    }

    /// Makes `object` one whose state is a `boxed`, the `Box<dyn Trait>` of one of its traits.
    pub fn box_as(&self, object: Object, boxed: &RustType) -> Result<Object, Object> {
        let is_goal = |cast: &Cast| cast.owned.as_ref().is_some_and(|owned| owned.boxed == boxed);
        let mut casts = Vec::new();
        self.search(object.state().ty(), &is_goal, &mut casts, &mut HashSet::default());
        // A step to a superclass has no owned form.
        let steps: Option<Vec<_>> = casts.iter().map(|cast| cast.owned.as_ref()).collect();
        let Some((last, steps)) = steps.as_ref().and_then(|steps| steps.split_last()) else {
            return Err(object);
        };
        let upcast = steps.iter().chain([last]).try_fold(object, |from, step| (step.cast)(from))?;
        (last.rebox)(upcast)
    }
}
