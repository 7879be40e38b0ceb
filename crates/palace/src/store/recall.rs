//! The store's side of `recall`.
