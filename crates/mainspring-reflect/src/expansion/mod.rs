//! What the code that the macros generate calls. It is no part of the API.
//!
//! Each attribute becomes a [`Part`], and a class is all the parts of one type. Everything here is
//! safe, so a fault in a macro can make a wrong call but not an undefined one.

#![allow(missing_debug_implementations)]

mod describe;
mod json;
pub(crate) mod linked;
mod part;
mod pass;
mod probe;

pub use linkme;

pub use self::describe::Describer;
pub(crate) use self::describe::Role;
pub use self::linked::MAINSPRING_REFLECT_0_1_PARTS as PARTS;
pub use self::part::{Block, Cast, Declaration, Item, Marked, Part, map_box};
pub use self::pass::{ByMut, ByOptionalMut, ByOptionalRef, ByRef, ByValue, Pass};
pub use self::probe::{Probe, Returned, failed};
pub use crate::define::{Status, map_mut, map_ref};
pub use crate::value::RustType;

/// The traits that answer for a [`Probe`], without names that could hide the user's.
pub mod answers {
    pub use super::json::{Deserialisable as _, NoJson as _, Serialisable as _};
    pub use super::probe::{
        Debugs as _, Displays as _, HasBlock as _, HasDeclaration as _, HasNoPart as _,
        HoldsError as _, IsBorrowed as _, IsError as _, IsLocal as _, IsNoError as _, IsOwned as _,
        IsPlain as _, IsResult as _, IsShareable as _, IsUnprintable as _,
    };
}
