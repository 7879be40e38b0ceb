//! Backups, exports and imports.
//!
//! A backup is the database itself, and replaces a palace. An export is a stream of [`record`]s, and merges into one.

mod admit;
mod backup;
mod draft;
mod export;
mod fields;
mod import;
pub mod record;
#[cfg(test)]
pub(crate) mod tests;

pub use backup::{Contents, Restored};
pub(crate) use draft::Draft;
pub use export::Selection;
pub(crate) use export::{Frame, VERSION, write_line};
pub use import::{Imported, Tally};
