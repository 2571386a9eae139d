//! `Trace` for the types of the standard library.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::num::{Saturating, Wrapping};
use std::ops::{Bound, Range, RangeInclusive};
use std::sync::{OnceLock, atomic};
use std::{ffi, mem, net, num, path, time};

use super::trace::{Trace, Tracer};
use super::unlink::Within;

macro_rules! nothing_to_trace {
    ($($type:ty),* $(,)?) => {$(
        // SAFETY: tracing nothing is always safe.
        unsafe impl Trace for $type {
            #[inline]
            fn trace(&self, _: &mut Tracer<'_>) {}
        }
    )*};
}

nothing_to_trace! {
    (), bool, char, f32, f64, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize,
    num::NonZeroI8, num::NonZeroI16, num::NonZeroI32, num::NonZeroI64, num::NonZeroI128,
    num::NonZeroU8, num::NonZeroU16, num::NonZeroU32, num::NonZeroU64, num::NonZeroU128,
    num::NonZeroIsize, num::NonZeroUsize,
    atomic::AtomicBool, atomic::AtomicIsize, atomic::AtomicUsize,
    atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32, atomic::AtomicI64,
    atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32, atomic::AtomicU64,
    str, &str, String, std::sync::Arc<str>, ffi::CStr, ffi::CString, ffi::OsStr, ffi::OsString,
    path::Path, path::PathBuf, time::Duration, time::Instant, time::SystemTime,
    net::IpAddr, net::Ipv4Addr, net::Ipv6Addr, net::SocketAddr,
    std::any::TypeId, std::cmp::Ordering, std::convert::Infallible, std::fs::File,
}

/// After `unlink` comes what to do in a mutable place: with `where`, only if a `GcCell` owns it.
macro_rules! trace_parts {
    ($(
        [$($generics:tt)*] $type:ty => |$this:pat_param, $tracer:ident| $body:expr
        $(, unlink $(where $within:ident)? => $unlink:expr)?;
    )*) => {$(
        // SAFETY: each of these types owns the parts that it traces, traces each once, and moves or
        // drops none of them through a shared reference. None runs user code to find them, or to
        // take them out, and what it takes out goes to `cut`.
        unsafe impl<$($generics)*> Trace for $type {
            #[inline]
            fn trace(&self, $tracer: &mut Tracer<'_>) {
                let $this = self;
                $body
            }

            $(fn unlink(&mut self, $tracer: &mut Tracer<'_>) {
                $(if !$tracer.may_cut(Within::$within) {
                    return self.trace($tracer);
                })?
                let $this = self;
                $unlink
            })?
        }
    )*};
}

/// Cuts out the elements that `$take` finds to lead back into the cycle.
macro_rules! cut {
    ($tracer:ident, $take:expr) => {{
        let taken: Vec<_> = $take.collect();
        $tracer.cut(taken)
    }};
}

/// For a collection that cannot give up single elements without `Ord`.
fn cut_whole<C: Trace, T>(whole: &mut C, tracer: &mut Tracer<'_>, take: fn(&mut C) -> T) {
    if tracer.leads_back(whole) {
        tracer.cut([take(whole)]);
    }
}

trace_parts! {
    [T: ?Sized] PhantomData<T> => |_, _tracer| ();
    [T: Trace + ?Sized] Box<T> => |this, tracer| tracer.trace_all::<T>([&**this]),
        unlink => tracer.unlink_all::<T>([&mut **this]);
    [T: Trace] [T] => |this, tracer| tracer.trace_all(this),
        unlink => tracer.unlink_all(this);
    [T: Trace, const N: usize] [T; N] => |this, tracer| tracer.trace_all(this),
        unlink => tracer.unlink_all(this);
    [T: Trace] Vec<T> => |this, tracer| tracer.trace_all(this),
        unlink => if !tracer.may_cut(Within::Cells) {
            tracer.unlink_all(this)
        } else if mem::needs_drop::<T>() {
            cut!(tracer, this.extract_if(.., |it| tracer.leads_back(it)))
        };
    [T: Trace] VecDeque<T> => |this, tracer| tracer.trace_all(this),
        unlink where Cells => {
            let mut elements = Vec::from(mem::take(this));
            elements.unlink(tracer);
            *this = elements.into();
        };
    [T: Trace] LinkedList<T> => |this, tracer| tracer.trace_all(this),
        unlink where Cells => cut!(tracer, this.extract_if(|it| tracer.leads_back(it)));
    [T: Trace] BinaryHeap<T> => |this, tracer| tracer.trace_all(this),
        unlink where Cells => cut_whole(this, tracer, |heap| Vec::from_iter(heap.drain()));
    [T: Trace] BTreeSet<T> => |this, tracer| tracer.trace_all(this),
        unlink where Cells => cut_whole(this, tracer, mem::take);
    [T: Trace, S] HashSet<T, S> => |this, tracer| tracer.trace_all(this),
        unlink where Cells => cut!(tracer, this.extract_if(|it| tracer.leads_back(it)));
    [K: Trace, V: Trace] BTreeMap<K, V> => |this, tracer| {
        tracer.trace_all(this.keys());
        tracer.trace_all(this.values());
    }, unlink where Cells => cut_whole(this, tracer, mem::take);
    [K: Trace, V: Trace, S] HashMap<K, V, S> => |this, tracer| {
        tracer.trace_all(this.keys());
        tracer.trace_all(this.values());
    }, unlink where Cells => {
        cut!(tracer, this.extract_if(|key, value| tracer.leads_back(key) || tracer.leads_back(value)))
    };
    [T: Trace] Option<T> => |this, tracer| if let Some(value) = this {
        T::trace(value, tracer);
    }, unlink => if tracer.may_cut(Within::Cells) {
        let taken = this.take_if(|value| tracer.leads_back(value));
        tracer.cut(taken);
    } else if let Some(value) = this {
        T::unlink(value, tracer);
    };
    [T: Trace, E: Trace] Result<T, E> => |this, tracer| match this {
        Ok(value) => T::trace(value, tracer),
        Err(error) => E::trace(error, tracer),
    }, unlink => match this {
        Ok(value) => T::unlink(value, tracer),
        Err(error) => E::unlink(error, tracer),
    };
    // A value can arrive through a shared reference, but never leave. One that arrives after the
    // scan is not seen, and so counts as a handle from outside.
    [T: Trace] OnceLock<T> => |this, tracer| if let Some(value) = this.get() {
        T::trace(value, tracer);
    }, unlink where OnceLocks => cut_whole(this, tracer, OnceLock::take);
    [B: ToOwned<Owned: Trace> + ?Sized] Cow<'_, B> => |this, tracer| if let Cow::Owned(value) = this {
        B::Owned::trace(value, tracer);
    };
    [T: Trace] Bound<T> => |this, tracer| if let Bound::Included(it) | Bound::Excluded(it) = this {
        T::trace(it, tracer);
    };
    [T: Trace] Range<T> => |this, tracer| tracer.trace_all([&this.start, &this.end]);
    [T: Trace] RangeInclusive<T> => |this, tracer| tracer.trace_all([this.start(), this.end()]);
    [T: Trace] Reverse<T> => |this, tracer| T::trace(&this.0, tracer);
    [T: Trace] Wrapping<T> => |this, tracer| T::trace(&this.0, tracer);
    [T: Trace] Saturating<T> => |this, tracer| T::trace(&this.0, tracer);
}

macro_rules! trace_tuples {
    () => {};
    ($first:ident $First:ident $($part:ident $Part:ident)*) => {
        trace_parts! {
            [$First: Trace, $($Part: Trace),*] ($First, $($Part),*) => |($first, $($part),*), tracer| {
                $First::trace($first, tracer);
                $($Part::trace($part, tracer);)*
            }, unlink => {
                $First::unlink($first, tracer);
                $($Part::unlink($part, tracer);)*
            };
        }
        trace_tuples!($($part $Part)*);
    };
}

trace_tuples!(a A b B c C d D e E f F g G h H i I j J k K l L);
