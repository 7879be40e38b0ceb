//! Forgetting, and secrets.
