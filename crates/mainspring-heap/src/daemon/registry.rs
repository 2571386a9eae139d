//! The daemons that have not been stopped.

use std::ptr;
use std::sync::{Mutex, MutexGuard};

use super::shared::Shared;
use crate::base::sync::unpoisoned;

pub(super) fn lock() -> MutexGuard<'static, Vec<&'static Shared>> {
    static DAEMONS: Mutex<Vec<&'static Shared>> = Mutex::new(Vec::new());
    unpoisoned(DAEMONS.lock())
}

pub(super) fn daemons() -> Vec<&'static Shared> {
    lock().clone()
}

pub(super) fn remove(shared: &Shared) {
    lock().retain(|&other| !ptr::eq(other, shared));
}
