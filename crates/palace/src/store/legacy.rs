//! The store's side of `legacy`.
