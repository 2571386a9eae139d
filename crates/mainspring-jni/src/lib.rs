//! The native half of the Java package `mainspring`, whose scenes hold ART's and HotSpot's
//! collectors.
//!
//! Built alone, this is `libmainspring_jni.so`, which `Mainspring.install()` loads.
//!
//! Two shared libraries do not share a stage. So an app with a Rust core links this crate into its
//! own library, and Java calls `Mainspring.install("name")` with that library's name. Each language
//! then sees the other's scenes. The crate has no Rust API, and leaves `JNI_OnLoad` to the app:
//!
//! ```
//! use mainspring_jni as _; // Naming the crate is what links it.
//! use mainspring_scene::Stage;
//! use std::time::Duration;
//!
//! // This holds the collector too, once Java has installed the hooks.
//! let _opening = Stage::real().scene("opening a page", Duration::from_millis(500));
//! ```

#![cfg(any(target_os = "linux", target_os = "android"))]

mod cores;
#[expect(unsafe_code)]
mod env;
#[expect(unsafe_code)]
mod exports;
mod holds;
mod scenes;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poison, since no update under these locks can be left half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
