//! Noticing and masking keys and tokens.
