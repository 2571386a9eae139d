//! An egui gallery that decodes a folder of pictures on the loop's pool while it scrolls.
//!
//! [`Gallery`] is the loop's state, and starts the work. [`View`] is the eframe app, and draws it.

mod files;
mod gallery;
mod view;

pub use gallery::Gallery;
pub use view::View;

/// The manual's page, which is tested here because its examples need eframe.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/winit.md")]
mod page {}
