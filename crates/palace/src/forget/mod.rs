//! Removing text from every file of a palace, for good.
