//! Bytes to text, turns and passages. Knows formats; knows neither the store nor the model.
//!
//! This crate is internal to mempalace and is not a public API.

mod found;

pub use found::{Conversation, Document, Found, Place, Role, Section, Skip, Turn};
