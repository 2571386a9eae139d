//! Registering what the linker cannot list.

/// Registers a type without the linker's help: `register!(registry, Type: Trait, Other)`.
///
/// The linker cannot list the instances of a generic type, and drops what nothing names from a
/// static library. This names the type's attribute, that of its inherent `impl` block (it may have
/// one at most), and those of the `impl` blocks of the traits that follow. The traits
/// come with them, and so do the fields of a superclass. For a superclass's methods, register it in
/// the same way.
///
/// It gives what [`Registry::register`](crate::Registry::register) does.
///
/// ```
/// use mainspring_reflect::{Class, Registry, Type, reflect, register};
///
/// struct Stack<T>(Vec<T>);
///
/// #[reflect]
/// impl<T> Stack<T> {
///     pub fn push(&mut self, item: T) {
///         self.0.push(item);
///     }
/// }
///
/// register!(Registry::global(), Stack<i32>)?;
///
/// let mut stack = Stack::<i32>(Vec::new());
/// Class::for_name("Stack<i32>")?.method("push", &[Type::I32])?.invoke(&mut stack, (7,))?;
/// assert_eq!(stack.0, [7]);
/// # Ok::<(), mainspring_reflect::Error>(())
/// ```
#[macro_export]
macro_rules! register {
    ($registry:expr, $ty:ty $(: $($interface:path),+)? $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::expansion::answers::*;
        $crate::Registry::__register_parts::<$ty>(&$registry, &[
            (&&$crate::expansion::Probe::<$ty>::NEW).declaration_part(),
            (&&$crate::expansion::Probe::<$ty>::NEW).block_part(),
            $($(::core::option::Option::Some(
                <$ty as $crate::expansion::Marked<dyn $interface>>::PART
            )),+)?
        ])
    }};
}
