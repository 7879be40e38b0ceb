//! The store's side of `forget`.
