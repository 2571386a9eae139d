//! The program that runs in every host. It does not know which one it is in.
//!
//! Each file of `src/bin` runs it in one host. Run one, type keys and press Enter:
//!
//! ```text
//! cargo run --package hosts --features tokio --bin in-tokio
//! ```

mod flood;
mod program;

pub use program::{Chore, Program};

/// The pages whose examples need these hosts.
#[cfg(all(doctest, feature = "glib", feature = "tokio", feature = "winit"))]
mod pages {
    #[doc = include_str!("../../../docs/embedding.md")]
    mod embedding {}
    #[doc = include_str!("../../../crates/mainspring-glib/README.md")]
    mod glib_readme {}
    #[doc = include_str!("../../../crates/mainspring-tokio/README.md")]
    mod tokio_readme {}
    #[doc = include_str!("../../../crates/mainspring-winit/README.md")]
    mod winit_readme {}
}
