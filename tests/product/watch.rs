//! Keeping folders current.
