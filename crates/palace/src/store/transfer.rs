//! The store's side of `transfer`.
