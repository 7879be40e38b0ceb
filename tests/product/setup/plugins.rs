//! The plugin folders say what `setup` writes, so that neither can fall behind the other. And `setup` knows of them.

use std::path::Path;

use serde_json::{Value, json};

use super::{CLAUDE, bare_world, read, snapshot, verdict_on_agents, written};
use crate::world::{CLI, MCP, Server, World};

fn plugin_file(path: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("plugins")
            .join(path),
    )
    .unwrap()
}

#[test]
fn each_plugin_has_the_hooks_and_the_server_that_setup_registers() {
    let world = bare_world();
    world.ok(&[
        "setup",
        "--yes",
        "--only",
        "claude-code,codex,gemini,cursor",
    ]);
    let skill = plugin_file("codex/skills/mempalace-recall/SKILL.md");
    for (host, settings, manifest, servers) in [
        (
            "claude-code",
            ".claude/settings.json",
            ".claude-plugin/plugin.json",
            ".mcp.json",
        ),
        (
            "codex",
            ".codex/hooks.json",
            ".codex-plugin/plugin.json",
            ".mcp.json",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "gemini-extension.json",
            "gemini-extension.json",
        ),
        (
            "cursor",
            ".cursor/hooks.json",
            ".cursor-plugin/plugin.json",
            "mcp.json",
        ),
    ] {
        let of_plugin = |name: &str| {
            serde_json::from_str::<Value>(&plugin_file(&format!("{host}/{name}"))).unwrap()
        };
        let registered: Value =
            serde_json::from_str(&read(&world, settings).replace(&written(CLI), "mempalace"))
                .unwrap();
        assert_eq!(
            of_plugin("hooks/hooks.json")["hooks"],
            registered["hooks"],
            "{host}"
        );
        let server = &of_plugin(servers)["mcpServers"]["mempalace"];
        assert_eq!(
            (&server["command"], &server["args"]),
            (&json!("mempalace-mcp"), &json!(["--tools", "core"]))
        );
        assert_eq!(
            of_plugin(manifest)["version"],
            env!("CARGO_PKG_VERSION"),
            "{host}"
        );
        assert_eq!(
            plugin_file(&format!("{host}/skills/mempalace-recall/SKILL.md")),
            skill,
            "{host}"
        );
    }

    let tools =
        Server::start(world.command(MCP, &["--tools", "core"])).request("tools/list", json!({}));
    let offered = crate::world::strings(&tools["result"]["tools"], "name");
    let named: Vec<_> = skill
        .split('`')
        .filter(|word| word.starts_with("mempalace_"))
        .collect();
    assert!(
        !named.is_empty()
            && named
                .iter()
                .all(|name| offered.iter().any(|tool| tool == name)),
        "{named:?}"
    );
}

const CODEX: &str = ".codex/config.toml";
const GEMINI_SWITCHES: &str = ".gemini/extensions/extension-enablement.json";

/// Leaves what the host's own command for installing our plugin leaves.
fn install_plugin(world: &World, host: &str) {
    let folder = match host {
        "claude-code" => {
            world.write(
                CLAUDE,
                r#"{"enabledPlugins": {"other@mine": true, "mempalace@mine": true}}"#,
            );
            ".claude/plugins/cache/mine/mempalace/0.1.0"
        }
        "codex" => {
            world.write(CODEX, "[plugins.\"mempalace@mine\"]\nenabled = true\n");
            ".codex/plugins/cache/mine/mempalace/0.1.0"
        }
        "gemini" => {
            let origin = json!({"source": world.home.join("checkout"), "type": "link"});
            world.write(
                ".gemini/extensions/mempalace/.gemini-extension-install.json",
                origin.to_string(),
            );
            world.write(
                GEMINI_SWITCHES,
                r#"{"mempalace": {"overrides": ["/home/ines/*", "!/home/ines/diary/*"]}}"#,
            );
            "checkout"
        }
        _ => ".cursor/plugins/local/mempalace",
    };
    world.write(
        format!("{folder}/hooks/hooks.json"),
        plugin_file(&format!("{host}/hooks/hooks.json")),
    );
}

#[test]
fn a_host_with_our_plugin_needs_nothing_in_its_settings() {
    for host in ["claude-code", "codex", "gemini", "cursor"] {
        let world = bare_world();
        install_plugin(&world, host);
        let before = snapshot(&world);
        assert!(
            world
                .ok(&["setup", "--yes"])
                .contains("its plugin connects it already"),
            "{host}"
        );
        assert_eq!(snapshot(&world), before);
        assert!(
            verdict_on_agents(&world).contains("its plugin runs mempalace, which is not on PATH"),
            "{host}"
        );

        let world = world.with(
            "PATH",
            Path::new(&written(CLI)).parent().unwrap().to_str().unwrap(),
        );
        assert!(
            verdict_on_agents(&world).contains("connected, but it has saved nothing yet"),
            "{host}"
        );
    }
}

#[test]
fn a_plugin_that_is_off_or_is_not_ours_connects_nothing() {
    for (host, file, text) in [
        (
            "claude-code",
            CLAUDE,
            r#"{"enabledPlugins": {"mempalace@mine": false}}"#,
        ),
        (
            "codex",
            CODEX,
            "plugins = { \"mempalace@mine\" = { enabled = false } }\n",
        ),
        (
            "gemini",
            GEMINI_SWITCHES,
            r#"{"mempalace": {"overrides": ["!/home/ines/*"]}}"#,
        ),
        (
            "cursor",
            ".cursor/plugins/local/mempalace/hooks/hooks.json",
            r#"{"hooks": {}}"#,
        ),
    ] {
        let world = bare_world();
        install_plugin(&world, host);
        world.write(file, text);
        let said = world.ok(&["setup", "--yes"]);
        assert!(said.contains("add the MCP server"), "{said}");
        assert_eq!(
            said.contains("a second set of tools"),
            host == "cursor",
            "{said}"
        );
    }
}

#[test]
fn a_plugin_beside_our_entries_is_called_surplus() {
    let world = bare_world();
    world.ok(&["setup", "--yes", "--only", "gemini"]);
    install_plugin(&world, "gemini");
    assert!(
        verdict_on_agents(&world)
            .contains("the plugin mempalace gives the agent a second set of tools")
    );
}
