//! The hosts' files as people and programs really leave them.

use std::env::consts::EXE_SUFFIX;
use std::fs;

use serde_json::json;

use super::{
    ALL, APPLICATIONS, CLAUDE, bare_world, parsed, read, snapshot, typed, with_slashes, written,
};
use crate::world::{CLI, MCP, World};

const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const JSON_FILES: [&str; 8] = [
    ".claude.json",
    CLAUDE,
    ".codex/hooks.json",
    GEMINI,
    ".cursor/mcp.json",
    ".cursor/hooks.json",
    ".config/opencode/opencode.jsonc",
    ".copilot/mcp-config.json",
];
const APPLICATIONS_FILES: [&str; 2] = ["Claude/claude_desktop_config.json", "Code/User/mcp.json"];
const COMMENTED: &str = r#"// Mine.
{
  "theme": "dark", /* größer */
  "mcpServers": {
    "other": {"command": "other", "env": {"KEY": "s3cret"}} // keep
  },
  "hooks": {
    "Stop": [
      {"hooks": [{"type": "command", "command": "say done"}]}
    ],
    "SessionEnd": []
  }
}
"#;
const COMMENTED_TOML: &str = "# Mine.\nmodel = 'x' # größer\n\n[mcp_servers.other]\ncommand = \"other\"\n\n[tui]\n# quiet = true\n";
const PYTHON: &str = r#"{
  "mcpServers": {
    "mempalace": {"command": "/usr/bin/python3.12", "args": ["-m", "mempalace.mcp_server"], "env": {"A": "1"}}
  },
  "hooks": {
    "PreCompress": [{"matcher": "*", "hooks": [{"type": "command", "command": "~/hooks/mempal_precompact_hook.sh"}]}],
    "AfterAgent": [{"hooks": [{"command": "say done"}, {"command": "python3", "args": ["-m", "mempalace", "mine"]}]}]
  }
}"#;

fn set_up(world: &World, hosts: &str) -> String {
    world.ok(&["setup", "--yes", "--only", hosts])
}

fn remove(world: &World) {
    world.ok(&["setup", "--yes", "--remove"]);
}

fn ways_of_saving(text: &str) -> [String; 5] {
    let windows = text.replace('\n', "\r\n");
    [
        text.into(),
        format!("\u{feff}{windows}"),
        text.trim_end().into(),
        text.replacen('\n', "\r\n", 2),
        text.replace("  ", "\t"),
    ]
}

#[test]
fn removal_gives_back_every_byte() {
    let odd_json = [
        "",
        "{}",
        "{\n}\n\n",
        "// nothing",
        r#"{"hooks":{},"mcpServers":{},"a":1.50e3,}"#,
        PYTHON,
    ];
    let odd_toml = [
        "",
        "mcp_servers = {}",
        "mcp_servers = { other = { command = 'x' } }\n",
        "mcp_servers.other.command = 'x'\n# end",
        "[mcp_servers.mempalace]\ncommand = 'mempalace-mcp' # old\n[mcp_servers.mempalace.env]\nA = '1'\n",
        "[mcp_servers]\nmempalace = { command = 'python3', args = [\n '-m', 'mempalace.mcp_server' ] }\n",
    ];
    let of_applications = APPLICATIONS_FILES.map(|path| format!("{APPLICATIONS}/{path}"));
    let of_applications = of_applications.iter().map(String::as_str);
    let json_files = Vec::from_iter(JSON_FILES.into_iter().chain(of_applications));
    let saved = ways_of_saving(COMMENTED)
        .into_iter()
        .zip(ways_of_saving(COMMENTED_TOML));
    for (json, toml) in saved.chain(
        odd_json
            .map(String::from)
            .into_iter()
            .zip(odd_toml.map(String::from)),
    ) {
        let world = bare_world();
        json_files
            .iter()
            .for_each(|path| drop(world.write(path, &json)));
        world.write(CODEX, &toml);
        let before = snapshot(&world);
        set_up(&world, ALL);
        for path in json_files.iter().chain([&CODEX]) {
            let text = read(&world, path);
            let old = if *path == CODEX { &toml } else { &json };
            // The server's path begins as the program's does.
            assert!(
                text.contains(&written(CLI).replace(EXE_SUFFIX, "")),
                "{path}: {text}"
            );
            for kept in [
                "\u{feff}",
                "Mine.",
                "größer",
                "// keep",
                "# quiet",
                "# old",
                "// nothing",
                "1.50e3",
                "say done",
            ] {
                assert_eq!(
                    text.contains(kept),
                    old.contains(kept),
                    "{kept} in {path}: {text}"
                );
            }
            assert!(
                !old.starts_with('\u{feff}') || !text.replace("\r\n", "").contains('\n'),
                "{path}: {text:?}"
            );
        }
        assert!(
            !world.ok(&["setup", "--dry-run"]).contains("@@"),
            "{json}\n{toml}"
        );
        remove(&world);
        assert_eq!(snapshot(&world), before);
    }
}

#[test]
fn what_was_changed_after_setup_survives_removal() {
    let edit = |text: String| text.replace("dark", "light").replace("'x'", "'y'");
    let trust = "\n[hooks.state.x]\ntrusted_hash = \"1\"\n";
    for (json, toml) in ways_of_saving(COMMENTED)
        .into_iter()
        .zip(ways_of_saving(COMMENTED_TOML))
        .take(2)
    {
        let world = bare_world();
        let files = [
            (GEMINI, &json),
            (CLAUDE, &json),
            (".codex/hooks.json", &json),
            (CODEX, &toml),
        ];
        files
            .iter()
            .for_each(|(path, text)| drop(world.write(path, text)));
        set_up(&world, "gemini,claude-code,cursor,codex");
        assert!(
            !read(&world, ".mempalace/setup.json").contains("dark"),
            "a receipt is no copy"
        );
        files
            .iter()
            .for_each(|(path, _)| drop(world.write(path, edit(read(&world, path)))));
        world.write(CODEX, read(&world, CODEX) + trust);
        let mut state = parsed(&world, ".claude.json");
        state["numStartups"] = json!(3);
        world.write(".claude.json", state.to_string());
        world.write(
            ".cursor/mcp.json",
            parsed(&world, ".cursor/mcp.json").to_string(),
        );

        remove(&world);
        files[..3]
            .iter()
            .for_each(|(path, _)| assert_eq!(read(&world, path), edit(json.clone()), "{path}"));
        assert_eq!(read(&world, CODEX), edit(toml.clone()) + trust);
        assert_eq!(parsed(&world, ".claude.json"), json!({"numStartups": 3}));
        assert!(!world.home.join(".cursor/mcp.json").exists());
    }
}

#[test]
#[cfg(unix)]
fn links_and_modes_stay() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    let world = bare_world();
    let shared = world.write("dotfiles/mcp.json", COMMENTED);
    fs::set_permissions(&shared, fs::Permissions::from_mode(0o640)).unwrap();
    let twin = world.write("dotfiles/codex.toml", COMMENTED_TOML);
    for folder in [".cursor", ".codex", "dotfiles/gemini"] {
        fs::create_dir(world.home.join(folder)).unwrap();
    }
    symlink("../dotfiles/mcp.json", world.home.join(".cursor/mcp.json")).unwrap();
    symlink(&shared, world.home.join(".claude.json")).unwrap();
    symlink(
        "../dotfiles/not/yet.json",
        world.home.join(".cursor/hooks.json"),
    )
    .unwrap();
    symlink("dotfiles/gemini", world.home.join(".gemini")).unwrap();
    fs::hard_link(&twin, world.home.join(CODEX)).unwrap();
    let before = snapshot(&world);

    set_up(&world, "claude-code,codex,gemini,cursor");
    let wired = snapshot(&world);
    for (path, (mode, content)) in &before {
        assert!(
            wired[path].0 == *mode && (!content.starts_with("->") || wired[path].1 == *content),
            "{path:?}"
        );
    }
    for path in [
        "mcp.json",
        "codex.toml",
        "not/yet.json",
        "gemini/settings.json",
    ] {
        assert!(
            read(&world, &format!("dotfiles/{path}")).contains(CLI),
            "{path}"
        );
    }
    remove(&world);
    assert_eq!(
        (snapshot(&world), twin.metadata().unwrap().nlink()),
        (before, 2)
    );
}

#[test]
fn a_file_that_is_not_understood_is_left_and_holds_up_no_other() {
    let world = bare_world();
    let refused: [(&str, &[u8], &str); 8] = [
        (".claude.json", b"{\n\"a\": 1\n\"b\": 2}", "not JSON"),
        (
            CLAUDE,
            br#"{"hooks": {"Stop": {}}}"#,
            "hooks.Stop is not a list",
        ),
        (CODEX, b"a = 1\n[broken", "on line 2"),
        (GEMINI, br#"{"hooks": {}, "hooks": {}}"#, "twice"),
        (".cursor/mcp.json", b"[]", "not a JSON object"),
        (".cursor/hooks.json", b"\xff\xfe{\0}\0", "not UTF-8"),
        (
            ".config/opencode/plugins/mempalace.js",
            b"export {}",
            "another plugin",
        ),
        (".config/opencode/opencode.json", b"{}", "read-only"),
    ];
    refused
        .iter()
        .for_each(|(path, content, _)| drop(world.write(path, content)));
    let protected = world.home.join(refused[7].0);
    let mut permissions = protected.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(protected, permissions).unwrap();
    let before = snapshot(&world);
    let output = world.run(&["setup", "--yes"]);
    assert_eq!(output.code, 1);
    for (path, content, cause) in refused {
        let is_told =
            |line: &str| line.contains(&format!("~/{path} was left alone")) && line.contains(cause);
        assert!(
            with_slashes(&output.err).lines().any(is_told),
            "{path}: {output:?}"
        );
        assert_eq!(fs::read(world.home.join(path)).unwrap(), content);
    }
    assert!(read(&world, ".codex/hooks.json").contains("--harness codex"));
    remove(&world);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn the_python_packages_hooks_are_replaced_if_the_user_agrees_and_come_back() {
    let world = bare_world();
    world.write(GEMINI, PYTHON);
    let original = parsed(&world, GEMINI);
    let declined = typed(world.command(CLI, &["setup"]), "y\nn\n");
    assert!(
        declined
            .out
            .contains("Let ours replace 2 hooks of the Python package?"),
        "{declined:?}"
    );
    assert!(read(&world, GEMINI).contains("mempal_precompact_hook.sh"));

    set_up(&world, "gemini");
    let mut settings = parsed(&world, GEMINI);
    assert_eq!(
        settings["mcpServers"]["mempalace"],
        json!({"command": written(MCP), "args": ["--tools", "core"], "env": {"A": "1"}})
    );
    assert_eq!(
        settings["hooks"]["AfterAgent"][0],
        json!({"hooks": [{"command": "say done"}]})
    );
    assert_eq!(settings["hooks"]["PreCompress"], json!([]));

    // The host rewrites the file, so the way back cannot be byte for byte.
    world.write(GEMINI, settings.to_string());
    remove(&world);
    settings = parsed(&world, GEMINI);
    assert_eq!(settings["mcpServers"], original["mcpServers"]);
    assert_eq!(
        settings["hooks"]["PreCompress"],
        original["hooks"]["PreCompress"]
    );
    assert_eq!(
        settings["hooks"]["AfterAgent"][1]["hooks"],
        json!([original["hooks"]["AfterAgent"][0]["hooks"][1]])
    );
    assert_eq!(settings["hooks"].as_object().unwrap().len(), 2);
}

#[test]
fn the_users_own_wiring_is_respected() {
    let world = bare_world();
    let servers = |entry| json!({"mcpServers": {"mempalace": entry}}).to_string();
    let remote = servers(json!({"command": "ssh", "args": ["attic", "mempalace-mcp"]}));
    world.write(".claude.json", &remote);
    world.write(
        ".cursor/mcp.json",
        servers(json!({"command": "mempalace-mcp", "args": ["--tools=full", "--read-only"]})),
    );
    let by_hand = json!({"hooks": {"Stop": [{"hooks": [{"command": "mempalace hook run --hook stop --harness codex"}]}]}});
    world.write(".codex/hooks.json", by_hand.to_string());
    let before = snapshot(&world);

    assert!(set_up(&world, "claude-code,cursor").contains("a way of your own"));
    assert_eq!(read(&world, ".claude.json"), remote);
    let arguments = &parsed(&world, ".cursor/mcp.json")["mcpServers"]["mempalace"]["args"];
    assert_eq!(*arguments, json!(["--tools", "full", "--read-only"]));
    remove(&world);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn removal_works_without_the_receipts() {
    let world = bare_world();
    world.write(GEMINI, "{\n  \"theme\": \"dark\"\n}\n");
    world.write(CODEX, COMMENTED_TOML);
    set_up(&world, ALL);
    fs::remove_dir_all(world.home.join(".mempalace")).unwrap();
    remove(&world);
    assert!(
        snapshot(&world)
            .values()
            .all(|(_, content)| !content.contains("mempalace"))
    );
    assert_eq!(
        [read(&world, GEMINI), read(&world, CODEX)],
        ["{\n  \"theme\": \"dark\"\n}\n", COMMENTED_TOML]
    );
}

#[test]
fn what_the_user_took_out_by_hand_is_not_put_back_later() {
    let world = bare_world();
    world.write(GEMINI, PYTHON);
    set_up(&world, "gemini");
    fs::remove_file(world.home.join(GEMINI)).unwrap();
    remove(&world);
    world.write(GEMINI, r#"{"hooks": {}}"#);
    set_up(&world, "gemini");
    remove(&world);
    assert_eq!(read(&world, GEMINI), r#"{"hooks": {}}"#);
}
