//! Each thread's memory of its latest lookups, which answers without a lock or a search.
//!
//! It holds roots weakly, so it keeps no closure alive. Any change to a registry gives it a new
//! epoch, which no entry has.

use std::cell::RefCell;
use std::iter;
use std::sync::{Arc, Weak};

use crate::Type;
use crate::hierarchy::{ClassId, Root};
use crate::name::NameKey;

const SIZE: usize = 128;

thread_local! {
    static MEMO: RefCell<[Entry; SIZE]> = const { RefCell::new([Entry::EMPTY; SIZE]) };
}

struct Entry {
    epoch: u64,
    class: ClassId,
    name: NameKey,
    root: Weak<Root>,
}

impl Entry {
    const EMPTY: Self =
        Self { epoch: 0, class: ClassId(0), name: NameKey::EMPTY, root: Weak::new() };
}

/// A lookup of a public method.
#[derive(Clone, Copy)]
pub(super) struct Query<'q> {
    pub class: ClassId,
    pub name: &'q str,
    pub params: &'q [Type],
    /// The [`digest`] of `params`.
    pub digest: u64,
}

/// Some bits of `params`. Where they are constants, so is this.
#[inline(always)]
pub(super) fn digest(params: &[Type]) -> u64 {
    params.iter().fold(0, |bits: u64, ty| bits.rotate_left(7) ^ ty.bits())
}

impl Query<'_> {
    #[inline(always)]
    fn bucket(self, name: NameKey) -> usize {
        usize::from(name.bucket(self.digest ^ (u64::from(self.class.0) << 32))) % SIZE
    }

    #[inline(always)]
    pub fn recall(self, epoch: u64) -> Option<Arc<Root>> {
        let name = NameKey::new(self.name);
        let bucket = self.bucket(name);
        let recall = move |memo: &RefCell<[Entry; SIZE]>| {
            let entry = &memo.borrow_mut()[bucket];
            let is_it = entry.epoch == epoch && entry.class == self.class && entry.name == name;
            if is_it { entry.root.upgrade() } else { None }
        };
        // The memo is gone while the thread ends.
        let root = MEMO.try_with(recall).ok()??;
        let params = &root.def.params;
        let is_it = (name.is_whole() || root.def.name == self.name)
            && params.len() == self.params.len()
            && iter::zip(params, self.params).all(|(param, ty)| param.ty == *ty);
        is_it.then_some(root)
    }

    pub fn remember(self, epoch: u64, root: &Arc<Root>) {
        let name = NameKey::new(self.name);
        let entry = Entry { epoch, class: self.class, name, root: Arc::downgrade(root) };
        _ = MEMO.try_with(|memo| memo.borrow_mut()[self.bucket(name)] = entry);
    }
}
