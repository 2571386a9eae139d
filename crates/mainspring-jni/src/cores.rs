//! The core that Java has reserved.

use std::sync::Mutex;

use mainspring_resources::{ReserveError, ReservedCore, Tid, reserve_core};
use mainspring_scene::Stage;

use crate::lock;

static RESERVED: Mutex<Option<ReservedCore>> = Mutex::new(None);

pub(crate) fn reserve(thread: Tid) -> Result<(), ReserveError> {
    *lock(&RESERVED) = Some(reserve_core(&Stage::real(), thread)?);
    Ok(())
}

pub(crate) fn release() {
    *lock(&RESERVED) = None;
}
