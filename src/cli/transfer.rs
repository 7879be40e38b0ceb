//! `backup`, `restore`, `export` and `import`.

use std::process::ExitCode;

use anyhow::Result;

use crate::config::Config;

#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub enum Command {}

impl Command {
    pub fn run(&self, _config: &Config) -> Result<ExitCode> {
        match *self {}
    }
}
