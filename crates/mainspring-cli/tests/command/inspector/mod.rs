//! The inspector's subcommands, against real programs.

mod calls;
mod causes;
mod compatibility;
mod diagnoses;
mod folder;
mod page;
mod program;
mod protocol;
mod reports;
mod terminal;
