//! The store's side of `browse`.
