//! The front ends of mempalace: arguments, configuration, output and protocols. They translate to and from the
//! `palace` crate, and know no SQL and no index file.
//!
//! This library exists so that the executables can share code. It is not a public API.
#![doc(hidden)]

mod cli;
mod config;
mod hooks;
mod lexicon;
mod mcp;
mod mesh;
mod process;
mod render;
mod setup;
mod team;
mod time;
mod viewer;
mod watch;

use std::process::ExitCode;

pub use cli::definition;

/// The version of the Python program whose commands, tools and locks these are.
const COMPATIBLE_WITH: &str = "3.11.0";

pub enum Program {
    Cli,
    Mcp,
    LightMcp,
}

pub fn main(program: Program) -> ExitCode {
    if process::is_extractor() {
        return if sources::serve_extraction().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    process::prepare();
    let outcome = match program {
        Program::Cli if hooks::is_invoked() => Ok(hooks::main()),
        Program::Cli => cli::run(),
        Program::Mcp => mcp::run(),
        Program::LightMcp => mcp::run_light(),
    };
    outcome.unwrap_or_else(|error| process::report(&error))
}
