//! Locks, kills and damage, with real second processes and a real database.
#![cfg(unix)]

mod child;
mod crashes;
mod damage;
mod model;
mod palace_lock;
mod scene;
mod source_locks;
