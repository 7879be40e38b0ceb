//! The viewer's routes.
