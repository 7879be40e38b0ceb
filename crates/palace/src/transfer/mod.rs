//! Backups, exports and imports.
