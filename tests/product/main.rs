//! The executables, run as a user runs them: real processes, a real database and the real model, in a scratch home.

mod chat;
mod commands;
mod coordination;
mod core;
mod drawers;
mod facts;
mod faults;
mod forget;
mod graph;
mod hooks;
mod http;
mod hub;
mod light;
mod migrate;
mod mining;
mod models;
mod organise;
mod protocol;
mod reading;
mod reference;
mod replication;
mod setup;
mod transfer;
mod viewer;
mod watch;
mod world;
