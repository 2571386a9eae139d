//! A value or closure of any type, inline up to 40 bytes and boxed beyond.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::base::Context;

type Bytes = MaybeUninit<[u64; 5]>;

/// Owns one value, whose type its `vtable` names: a `T` if that fits, and else a `Box<T>`.
///
/// It is consumed in place and is then empty, since each move of a fresh payload stalls the processor
/// for longer than the rest of a dispatch takes.
#[repr(C)]
pub(crate) struct Payload {
    bytes: Bytes,
    vtable: Option<&'static VTable>,
    not_send: PhantomData<*mut ()>,
}

/// Both functions move the value out of the bytes.
struct VTable {
    type_id: TypeId,
    drop: unsafe fn(*mut Bytes),
    call: unsafe fn(*mut Bytes, &mut Context<'_>),
}

const fn fits<T>() -> bool {
    size_of::<T>() <= size_of::<Bytes>() && align_of::<T>() <= align_of::<Bytes>()
}

/// # Safety
/// `bytes` belong to a payload of a `T`, and are not used again.
#[inline]
unsafe fn unpack<T>(bytes: *mut Bytes) -> T {
    // SAFETY: `Payload::pack` made the same choice, and the caller gives up the value.
    unsafe { if fits::<T>() { bytes.cast::<T>().read() } else { *bytes.cast::<Box<T>>().read() } }
}

impl Payload {
    pub(crate) const EMPTY: Self =
        Self { bytes: Bytes::uninit(), vtable: None, not_send: PhantomData };

    /// A payload for [`Payload::take_value`]. Calling it only drops the value.
    #[inline]
    pub(crate) fn value<T: 'static>(value: T) -> Self {
        let vtable = &const {
            VTable {
                type_id: TypeId::of::<T>(),
                // SAFETY: a vtable's functions get the bytes of its own payload, once.
                drop: |bytes| drop(unsafe { unpack::<T>(bytes) }),
                // SAFETY: as for `drop`.
                call: |bytes, _| drop(unsafe { unpack::<T>(bytes) }),
            }
        };
        Self::pack(value, vtable)
    }

    /// A payload to be run with [`Payload::call`].
    #[inline]
    pub(crate) fn closure<F: FnOnce(&mut Context<'_>) + 'static>(closure: F) -> Self {
        let vtable = &const {
            VTable {
                type_id: TypeId::of::<F>(),
                // SAFETY: a vtable's functions get the bytes of its own payload, once.
                drop: |bytes| drop(unsafe { unpack::<F>(bytes) }),
                // SAFETY: as for `drop`.
                call: |bytes, context| unsafe { unpack::<F>(bytes)(context) },
            }
        };
        Self::pack(closure, vtable)
    }

    #[inline]
    fn pack<T>(value: T, vtable: &'static VTable) -> Self {
        let mut bytes = Bytes::uninit();
        if fits::<T>() {
            // SAFETY: the bytes are large enough for a `T` and aligned for it.
            unsafe { bytes.as_mut_ptr().cast::<T>().write(value) }
        } else {
            // SAFETY: a box of a sized type is one pointer.
            unsafe { bytes.as_mut_ptr().cast::<Box<T>>().write(Box::new(value)) }
        }
        Self { bytes, vtable: Some(vtable), not_send: PhantomData }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.vtable.is_none()
    }

    /// Empties it without dropping the value.
    #[inline]
    pub(super) fn forget(&mut self) {
        self.vtable = None;
    }

    #[inline]
    pub(crate) fn call(&mut self, context: &mut Context<'_>) {
        if let Some(vtable) = self.vtable.take() {
            // SAFETY: the bytes are this vtable's, and the payload is now empty.
            unsafe { (vtable.call)(&raw mut self.bytes, context) }
        }
    }

    /// Panics unless the payload holds a `T`.
    #[inline]
    pub(crate) fn take_value<T: 'static>(&mut self) -> T {
        self.assert_holds::<T>();
        self.vtable = None;
        // SAFETY: the payload held a `T`, and is now empty.
        unsafe { unpack(&raw mut self.bytes) }
    }

    /// Panics unless the payload holds a `T`. It takes `&mut self` because a `T` may contain cells.
    pub(crate) fn peek<T: 'static>(&mut self) -> &T {
        self.assert_holds::<T>();
        let bytes = &raw mut self.bytes;
        // SAFETY: the payload holds a `T`, packed by the same choice, and stays borrowed.
        unsafe { if fits::<T>() { &*bytes.cast::<T>() } else { &*bytes.cast::<Box<T>>() } }
    }

    #[inline]
    fn assert_holds<T: 'static>(&self) {
        let type_id = self.vtable.map(|vtable| vtable.type_id);
        assert!(type_id == Some(TypeId::of::<T>()), "the payload holds another type");
    }
}

impl Drop for Payload {
    #[inline]
    fn drop(&mut self) {
        if let Some(vtable) = self.vtable {
            // SAFETY: the bytes are this vtable's, and nothing uses them after a drop.
            unsafe { (vtable.drop)(&raw mut self.bytes) }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;

    #[derive(Debug, PartialEq)]
    #[repr(align(64))]
    struct Aligned(u8);

    #[test]
    fn values_of_every_layout_come_back_whole() {
        assert_eq!(Payload::value([7_u8; 40]).take_value::<[u8; 40]>(), [7; 40]);
        assert_eq!(Payload::value([7_u8; 41]).take_value::<[u8; 41]>(), [7; 41]);
        assert_eq!(Payload::value(u128::MAX).peek::<u128>(), &u128::MAX);
        assert_eq!(Payload::value(Aligned(3)).peek::<Aligned>(), &Aligned(3));
    }

    #[test]
    fn an_unopened_payload_drops_its_value_once() {
        let counted = Rc::new(());
        let payloads =
            [Payload::value(counted.clone()), Payload::value((counted.clone(), [0; 99]))];
        assert_eq!(Rc::strong_count(&counted), 3);
        drop(payloads);
        assert_eq!(Rc::strong_count(&counted), 1);
    }

    #[test]
    #[should_panic = "another type"]
    fn a_payload_does_not_open_as_another_type() {
        Payload::value(1_u32).take_value::<i32>();
    }
}
