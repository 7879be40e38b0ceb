//! Where a host keeps its files on this machine, and what our entries in its settings look like.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstRootNode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::history::Pattern;
use super::{Event, History, Places};

/// The time that most hosts are told to allow a hook.
pub(super) const HOOK_TIMEOUT_SECONDS: u64 = 30;

/// The name of our plugin, and of the Python program's.
pub const PLUGIN_NAME: &str = "mempalace";

/// What we keep in a file of settings. It is stored in receipts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Server,
    Hooks,
    Both,
    /// A [`Script`], which is all ours.
    Plugin,
    /// The [`Switch`]es that make the host use our script.
    Switches,
}

/// A shell that runs the command line of a hook.
#[derive(Debug, Clone, Copy)]
pub enum Shell {
    Posix,
    Power,
    Cmd,
    /// A POSIX shell or PowerShell. The two share no way to quote a program, so a handler that would
    /// need quotes lists its arguments under `args`, and is started with no shell.
    Either,
}

/// A setting that turns our plugin on.
pub struct Switch {
    /// The keys that lead to it.
    pub path: &'static [&'static str],
    pub value: Value,
}

/// A script that runs our hooks in a host that has no command hooks, or the manifest beside it.
pub struct Script {
    pub source: &'static str,
    /// The words with which every version of it begins.
    pub signature: &'static str,
}

/// A plugin of our name that a host has turned on.
pub struct EnabledPlugin {
    /// The host's name for it.
    pub name: String,
    /// The folders in which it may have its files.
    folders: Vec<PathBuf>,
}

impl EnabledPlugin {
    /// Finds the plugin that a host installed under `home` as `name`, if that is
    /// `mempalace@MARKET`.
    pub(super) fn from_marketplace(home: &Path, name: &str) -> Option<Self> {
        let market = name.strip_prefix(PLUGIN_NAME)?.strip_prefix('@')?;
        let versions = home.join("plugins/cache").join(market).join(PLUGIN_NAME);
        Some(Self {
            name: name.to_owned(),
            folders: Pattern::new("*").find(&versions).files,
        })
    }

    /// Finds the plugin that is on whenever `folder` exists.
    pub(super) fn in_folder(folder: PathBuf) -> Option<Self> {
        folder.is_dir().then(|| Self {
            name: PLUGIN_NAME.to_owned(),
            folders: vec![folder],
        })
    }

    /// Tells whether it is ours. The Python program's has the same name, but no hook on a prompt.
    pub fn is_ours(&self) -> bool {
        self.folders.iter().any(|folder| {
            read_text(&folder.join("hooks/hooks.json")).contains("mempalace hook run --hook prompt")
        })
    }
}

/// Where a host keeps its files, and what our entries in them look like. By default it has no
/// files, and its entries follow the conventions that most hosts share.
pub trait Installation {
    /// Tells whether the host is on this machine, even if it has never been run.
    fn is_installed(&self, _places: Places<'_>) -> bool {
        false
    }

    /// Lists the files that `setup` edits, with what it puts into each.
    fn settings_files(&self, _places: Places<'_>) -> Vec<(PathBuf, Role)> {
        Vec::new()
    }

    /// Lists the files that may hold hooks and that `setup` never edits, such as a project's.
    fn other_hook_files(&self, _places: Places<'_>) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Lists where it keeps its conversations, whether or not it has any yet.
    fn histories(&self, _places: Places<'_>) -> Vec<History> {
        Vec::new()
    }

    /// Returns its own folder, with globs for the files there that instruct it in every project.
    fn own_instructions(&self, _places: Places<'_>) -> Option<(PathBuf, &'static [&'static str])> {
        None
    }

    /// Finds a plugin of our name that is turned on.
    fn enabled_plugin(&self, _places: Places<'_>) -> Option<EnabledPlugin> {
        None
    }

    /// Says what the user must do before our entries take effect.
    fn next_step(&self) -> Option<&'static str> {
        None
    }

    /// Lists the events that we hook: the host's name for each, and ours.
    fn events(&self) -> &'static [(&'static str, Event)] {
        &[]
    }

    /// Returns the pattern of the tools that run commands and edit files, if its hooks can be limited
    /// to those.
    fn tool_matcher(&self) -> Option<&'static str> {
        None
    }

    /// Returns the event at which a hook may refuse a call of our own tools, with their pattern.
    fn guard(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// Returns the script that goes into this file with [`Role::Plugin`].
    fn script(&self, _file: &Path) -> Option<Script> {
        None
    }

    /// Lists the settings that go into a file with [`Role::Switches`].
    fn switches(&self) -> Vec<Switch> {
        Vec::new()
    }

    /// Returns the keys that lead to a list which, unless it is empty, names the only plugins that may run.
    fn allowed_plugins(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// Tells whether its settings are JSON5, whose keys and strings need no double quotes.
    fn takes_json5(&self) -> bool {
        false
    }

    /// Returns the key under which its settings list hooks by event.
    fn hook_table(&self) -> &'static str {
        "hooks"
    }

    /// Returns the shell that runs its hooks on Windows.
    fn windows_shell(&self) -> Shell {
        Shell::Power
    }

    /// Tells whether its file of hooks must say `"version": 1`.
    fn versions_hooks(&self) -> bool {
        false
    }

    /// Tells whether these settings turn all hooks off.
    fn disables_hooks(&self, settings: &Value) -> bool {
        settings["disableAllHooks"] == true
    }

    /// Returns the key of a handler that holds its command line.
    fn command_key(&self) -> &'static str {
        "command"
    }

    /// Makes the element of an event's list that runs `line`.
    fn hook_entry(&self, line: &str, _event: Event) -> Value {
        command_handler(line, HOOK_TIMEOUT_SECONDS)
    }

    /// Returns the key under which its settings list MCP servers.
    fn server_table(&self) -> &'static str {
        "mcpServers"
    }

    /// Makes the keys of a server's entry that say what to run.
    fn server_command(&self, words: &[String]) -> Map<String, Value> {
        match words {
            [] => Map::from_iter([("command".into(), json!([]))]),
            [program, arguments @ ..] => Map::from_iter([
                ("command".into(), json!(program)),
                ("args".into(), json!(arguments)),
            ]),
        }
    }

    /// Returns the `type` of an entry for a server on standard input and output, if it needs one.
    fn server_type(&self) -> Option<&'static str> {
        None
    }

    /// Returns the key of a server's entry that holds its environment.
    fn environment_key(&self) -> &'static str {
        "env"
    }

    /// Adds any other keys that a new server's entry needs.
    fn complete_server(&self, _entry: &mut Map<String, Value>) {}
}

/// Makes the usual handler, which runs `line` for at most `seconds`.
pub(super) fn command_handler(line: &str, seconds: u64) -> Value {
    json!({"type": "command", "command": line, "timeout": seconds})
}

/// Wraps a handler for a host whose events list groups of handlers.
pub(super) fn group_of(handler: Value) -> Value {
    json!({"hooks": [handler]})
}

/// Reads a file of settings. One that cannot be read is empty.
pub(super) fn read_text(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.trim_start_matches('\u{feff}').to_owned()
}

/// Reads a file of JSON that may have comments. One that cannot be read is null.
pub(super) fn read_json(path: &Path) -> Value {
    let document = CstRootNode::parse(&read_text(path), &Default::default()).ok();
    document
        .and_then(|document| document.to_serde_value())
        .unwrap_or_default()
}
