//! Holds an unbooted libart, and declines imitations of it. `mainspring-jni` tests booted runtimes.

#![cfg(target_os = "linux")]
#![expect(unsafe_code)]

mod art;
mod imitations;
mod libart;
mod support;

use mainspring_vm::{Diagnosis, Error, Installation, Options, Runtime, Task};
use static_assertions::assert_impl_all;

assert_impl_all!(Error: std::error::Error, Send, Sync);
assert_impl_all!(Installation: Send, Sync);
assert_impl_all!(Options: Send, Sync);
assert_impl_all!(Diagnosis: Send, Sync);
assert_impl_all!(Runtime: Send, Sync);
assert_impl_all!(Task: Send, Sync);

#[test]
fn a_process_without_a_runtime_is_told_so() {
    let error = mainspring_vm::install(&Options::new()).unwrap_err();
    assert!(matches!(error, Error::NoRuntime), "{error}");
}
