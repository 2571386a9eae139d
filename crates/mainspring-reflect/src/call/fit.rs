//! Which values a parameter takes, and their conversion: widening, strings and upcasts.

use std::mem;

use super::project;
use crate::define::{Passing, Slot};
use crate::value::RustType;
use crate::{Object, Registry, Type, Value};

/// Whether a value can fill a slot.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fit {
    Ready,
    /// It is owned, and a reference to it would fit.
    IfLent,
    /// It is left as it was.
    Never,
}

impl Registry {
    /// Converts `value` to exactly what a thunk takes.
    #[inline]
    pub(crate) fn fit(&self, value: &mut Value<'_>, slot: Slot) -> Fit {
        let is_exact = match slot.passing {
            Passing::Owned => !value.is_reference() && value.as_ref().ty() == slot.ty,
            Passing::Ref if matches!(value, Value::Str(_)) => slot.ty.is::<str>(),
            _ => false,
        };
        if is_exact { Fit::Ready } else { self.convert(value, slot) }
    }

    fn convert(&self, value: &mut Value<'_>, slot: Slot) -> Fit {
        let ready_if = |fits| if fits { Fit::Ready } else { Fit::Never };
        match value {
            Value::None => ready_if(slot.passing.is_optional()),
            _ if slot.passing == Passing::Owned => ready_if(self.fit_owned(value, slot.ty)),
            Value::Str(_) | Value::Ref(_) | Value::Unit if slot.passing.is_exclusive() => {
                Fit::Never
            }
            _ => self.fit_reference(value, slot),
        }
    }

    fn fit_owned(&self, value: &mut Value<'_>, ty: &RustType) -> bool {
        if copy_as(value, ty) {
            return true;
        }
        let (fits, object) = match mem::take(value) {
            Value::Object(object) if object.state().ty() == ty => (true, object),
            Value::Object(object) => match self.hierarchy().box_as(object, ty) {
                Ok(boxed) => (true, boxed),
                Err(object) => (false, object),
            },
            other if ty.is::<Object>() && !other.is_reference() => {
                (true, other.into_object().unwrap_or_else(|| Object::new(())))
            }
            other => {
                *value = other;
                return false;
            }
        };
        *value = object.into();
        fits
    }

    fn fit_reference(&self, value: &mut Value<'_>, Slot { ty, passing }: Slot) -> Fit {
        let fit = if value.is_reference() { Fit::Ready } else { Fit::IfLent };
        let target = value.as_ref();
        if ty.is::<str>() && !passing.is_exclusive() && target.text().is_some() {
            if fit == Fit::Ready {
                let text = mem::take(value).try_into_ref().ok().and_then(crate::Ref::text);
                *value = text.into();
            }
            return fit;
        }
        if target.ty() == ty {
            return fit;
        }
        if let Some(path) = self.path(target.state().ty(), ty) {
            if fit == Fit::Ready {
                project(value, &path);
            }
            return fit;
        }
        let concrete = self.read().concrete(target).ok();
        if let Some(path) = concrete.and_then(|concrete| self.path(concrete.ty(), ty)) {
            if fit == Fit::Ready && self.read().narrow(value).is_ok() {
                project(value, &path);
            }
            return fit;
        }
        // What the method wrote to a copy would be lost to the caller's variable.
        let may_copy = fit == Fit::IfLent || !passing.is_exclusive();
        if may_copy && copy_as(value, ty) { Fit::IfLent } else { Fit::Never }
    }

    /// Whether a closure may be given `value` as a `ty`. A number is widened, and all else is left
    /// as it is, so that the closure sees the instance's own class.
    #[inline]
    pub(crate) fn admit(&self, value: &mut Value<'_>, ty: &Type) -> bool {
        *ty == Type::from_rust(value.as_ref().ty()) || self.admit_other(value, ty)
    }

    fn admit_other(&self, value: &mut Value<'_>, ty: &Type) -> bool {
        let target = value.as_ref();
        if let Ok(rust) = ty.rust_or_name() {
            let is_text = rust.is::<String>() && target.text().is_some();
            if is_text || target.state().ty() == rust {
                return true;
            }
            if ty.is_built_in() {
                return copy_as(value, rust);
            }
        }
        let hierarchy = self.read();
        hierarchy
            .class_of(ty)
            .is_some_and(|wanted| self.is_instance_in(&hierarchy, value.as_ref(), wanted))
    }
}

/// Replaces a scalar or a string, however it is held, with a copy of type `ty`, if it widens so.
fn copy_as(value: &mut Value<'_>, ty: &RustType) -> bool {
    if let Some(widened) = value.widen(ty) {
        *value = widened;
        return true;
    }
    let copy = if ty.is::<String>() {
        value.as_ref().text().map(|text| Value::String(text.to_owned()))
    } else {
        Value::copy_scalar(value.as_ref().state())
            .and_then(|copy| if copy.as_ref().ty() == ty { Some(copy) } else { copy.widen(ty) })
    };
    copy.map(|copy| *value = copy).is_some()
}
