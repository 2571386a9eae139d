//! A record's mode, label and second line, as one small number. Programs have few combinations.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use super::record::{Detail, Record};
use crate::base::Mode;

/// A cell has 24 bits for the number. Only a program that leaks its labels can use them up.
const MOST_CONTEXTS: usize = 1 << 16;
const CACHED: usize = 32;

pub(super) type Context = (Mode, Detail);

/// What the numbers stand for. The loop locks it once for each.
#[derive(Default)]
pub(super) struct Contexts(Mutex<Vec<Context>>);

impl Contexts {
    pub(super) fn reader(&self) -> impl FnMut(u32) -> Context {
        let mut known = Vec::new();
        move |number| {
            if number as usize >= known.len() {
                known.clone_from(&self.0.lock().unwrap_or_else(PoisonError::into_inner));
            }
            known[number as usize]
        }
    }
}

/// The addresses of a context's parts, which are quicker to compare than their text.
type Key = [usize; 7];

/// The loop's way to a context's number.
#[derive(Default)]
pub(super) struct Numbering {
    /// The last mode that came with no detail.
    plain: Cell<Option<(Mode, u32)>>,
    cache: [Cell<(Key, u32)>; CACHED],
    numbers: RefCell<HashMap<Context, u32>>,
}

impl Numbering {
    #[inline(always)]
    pub(super) fn number_of(&self, record: &Record, contexts: &Contexts) -> u32 {
        match (self.plain.get(), record.detail) {
            (Some((mode, number)), Detail { label: None, via: None })
                if ptr::eq(mode.name(), record.mode.name()) =>
            {
                number
            }
            _ => self.look_up((record.mode, record.detail), contexts),
        }
    }

    #[inline(never)]
    fn look_up(&self, context @ (mode, detail): Context, contexts: &Contexts) -> u32 {
        let text = |text: Option<&str>| text.map_or([0; 2], |it| [it.as_ptr().addr(), it.len()]);
        let ([a, b], [c, d]) = (text(Some(mode.name())), text(detail.label));
        let [e, f] = text(detail.via.map(|via| via.what));
        let line = detail.via.map_or(0, |via| ptr::from_ref(via.origin).addr());
        let (key, cell) = ([a, b, c, d, e, f, line], &self.cache[(c ^ (line / 8)) % CACHED]);
        if cell.get().0 != key {
            cell.set((key, self.intern(context, contexts)));
        }
        let number = cell.get().1;
        if detail.label.is_none() && detail.via.is_none() {
            self.plain.set(Some((mode, number)));
        }
        number
    }

    #[cold]
    fn intern(&self, mut context: Context, contexts: &Contexts) -> u32 {
        let mut numbers = self.numbers.borrow_mut();
        if numbers.len() >= MOST_CONTEXTS && !numbers.contains_key(&context) {
            context.1 = Detail::default();
        }
        *numbers.entry(context).or_insert_with(|| {
            let mut all = contexts.0.lock().unwrap_or_else(PoisonError::into_inner);
            all.push(context);
            all.len() as u32 - 1
        })
    }
}
