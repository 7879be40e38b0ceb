//! The plugin folders say what `setup` writes, so that neither can fall behind the other.

use std::path::Path;

use serde_json::{Value, json};

use super::{bare_world, read};
use crate::world::{CLI, MCP, Server};

fn plugin_file(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins").join(path)).unwrap()
}

#[test]
fn each_plugin_has_the_hooks_and_the_server_that_setup_registers() {
    let world = bare_world();
    world.ok(&["setup", "--yes", "--only", "claude-code,codex,gemini,cursor"]);
    let skill = plugin_file("codex/skills/mempalace-recall/SKILL.md");
    for (host, settings, manifest, servers) in [
        ("claude-code", ".claude/settings.json", ".claude-plugin/plugin.json", ".mcp.json"),
        ("codex", ".codex/hooks.json", ".codex-plugin/plugin.json", ".mcp.json"),
        ("gemini", ".gemini/settings.json", "gemini-extension.json", "gemini-extension.json"),
        ("cursor", ".cursor/hooks.json", ".cursor-plugin/plugin.json", "mcp.json"),
    ] {
        let of_plugin = |name: &str| serde_json::from_str::<Value>(&plugin_file(&format!("{host}/{name}"))).unwrap();
        let registered: Value = serde_json::from_str(&read(&world, settings).replace(CLI, "mempalace")).unwrap();
        assert_eq!(of_plugin("hooks/hooks.json")["hooks"], registered["hooks"], "{host}");
        let server = &of_plugin(servers)["mcpServers"]["mempalace"];
        assert_eq!((&server["command"], &server["args"]), (&json!("mempalace-mcp"), &json!(["--tools", "core"])));
        assert_eq!(of_plugin(manifest)["version"], env!("CARGO_PKG_VERSION"), "{host}");
        assert_eq!(plugin_file(&format!("{host}/skills/mempalace-recall/SKILL.md")), skill, "{host}");
    }

    let tools = Server::start(world.command(MCP, &["--tools", "core"])).request("tools/list", json!({}));
    let offered = crate::world::strings(&tools["result"]["tools"], "name");
    let named: Vec<_> = skill.split('`').filter(|word| word.starts_with("mempalace_")).collect();
    assert!(!named.is_empty() && named.iter().all(|name| offered.iter().any(|tool| tool == name)), "{named:?}");
}
