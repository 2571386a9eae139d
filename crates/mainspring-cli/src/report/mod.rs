//! A report, for people: as text and as a web page.

mod flame_graph;
pub mod html;
pub mod text;
mod wording;
