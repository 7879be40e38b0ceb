//! Hermes Agent, OpenClaw, Pi, Qwen Code and Antigravity.

use serde_json::{Value, json};

use super::{
    bare_world, command_of, parsed, read, snapshot, typed, verdict_on_agents, words_of_line,
    written,
};
use crate::world::{CLI, MCP, Server, World, strings};

const SETUP: [&str; 4] = [
    "setup",
    "--yes",
    "--only",
    "hermes,openclaw,pi,qwen,antigravity",
];

const REMOVE: [&str; 3] = ["setup", "--yes", "--remove"];

const HERMES: &str = ".hermes/config.yaml";

const PROVIDER: &str = ".hermes/plugins/mempalace/__init__.py";

const OPENCLAW: &str = ".openclaw/openclaw.json";

/// On Windows, Hermes Agent would otherwise keep its files under `AppData`.
fn with_hermes() -> World {
    match cfg!(windows) {
        true => bare_world().with("HERMES_HOME", "~/.hermes"),
        false => bare_world(),
    }
}

fn fire(world: &World, line: &Value, payload: &Value) -> Value {
    let hook = command_of(world, &words_of_line(line));
    serde_json::from_str(&typed(hook, &payload.to_string()).out).unwrap()
}

#[test]
fn their_files_come_back_as_they_were() {
    let world = with_hermes();
    world.write(
        HERMES,
        "# Mine.\r\nmemory:\r\n  provider: honcho # for now\r\n",
    );
    world.write(
        OPENCLAW,
        "{\n  // Mine.\n  plugins: { slots: { memory: 'other' }, },\n}",
    );
    let before = snapshot(&world);
    let out = world.ok(&SETUP);
    assert!(
        out.contains("change memory.provider from honcho to mempalace"),
        "{out}"
    );
    assert_eq!(
        read(&world, HERMES),
        "# Mine.\r\nmemory:\r\n  provider: mempalace # for now\r\n"
    );
    let provider = read(&world, PROVIDER);
    assert!(provider.contains(&format!("\nCOMMAND = {}\n", json!([written(CLI)]))));
    assert!(provider.contains(&format!(
        "\nSERVER = {}\n",
        json!([written(MCP), "--tools", "core"])
    )));
    assert!(!verdict_on_agents(&world).contains("would"));

    let wired = snapshot(&world);
    world.ok(&SETUP);
    assert_eq!(snapshot(&world), wired);
    world.write(".hermes/plugins/mempalace/__pycache__/__init__.pyc", "");
    world.ok(&REMOVE);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn a_file_that_has_changed_since_loses_only_our_switches() {
    let world = with_hermes();
    world.write(HERMES, "model: a\n");
    world.write(
        OPENCLAW,
        r#"{"model": "a", "plugins": {"allow": ["other"], "slots": {"memory": "other"}}}"#,
    );
    world.ok(&SETUP);
    assert_eq!(
        parsed(&world, OPENCLAW)["plugins"]["allow"],
        json!(["other", "mempalace"])
    );
    for (file, old, new) in [
        (HERMES, "model: a", "model: b"),
        (OPENCLAW, "\"a\"", "\"b\""),
    ] {
        world.write(file, read(&world, file).replace(old, new));
    }
    world.ok(&REMOVE);
    assert_eq!(read(&world, HERMES), "model: b\n");
    assert_eq!(
        parsed(&world, OPENCLAW),
        json!({"model": "b", "plugins": {"allow": ["other"], "slots": {"memory": "other"}}})
    );
}

#[test]
fn the_python_programs_provider_is_neither_replaced_nor_switched_off() {
    let world = with_hermes();
    world.write(HERMES, "memory:\n  provider: mempalace\n");
    world.write(
        PROVIDER,
        "from mempalace.integrations.hermes import register\n",
    );
    let before = snapshot(&world);
    let refused = world.run(&["setup", "--yes"]);
    assert!(
        refused.code == 1 && refused.err.contains("another plugin"),
        "{refused:?}"
    );
    world.ok(&REMOVE);
    assert_eq!(snapshot(&world), before);
}

#[test]
fn openclaws_manifest_names_every_core_tool() {
    let world = bare_world();
    let manifest = include_str!("../../../plugins/openclaw/openclaw.plugin.json");
    let manifest: Value = serde_json::from_str(manifest).unwrap();
    let listed =
        Server::start(world.command(MCP, &["--tools", "core"])).request("tools/list", json!({}));
    let names = strings(&listed["result"]["tools"], "name");
    assert_eq!(manifest["contracts"]["tools"], json!(names));
    assert!(
        manifest["toolMetadata"]
            .as_object()
            .unwrap()
            .keys()
            .eq(&names)
    );
}

#[test]
fn antigravity_saves_a_conversation_and_briefs_each_prompt_of_the_next() {
    const FACT: &str = "The staging database runs on the host kestrel.";
    let world = bare_world();
    world.write(".gemini/config/hooks.json", r#"{"theirs": {"Stop": []}}"#);
    world.write(".gemini/antigravity/installation_id", "");
    let project = world.write("billing/README.md", "").with_file_name("");
    world.ok(&SETUP);
    let hooks = parsed(&world, ".gemini/config/hooks.json");
    let line = |event: &str| &hooks["mempalace"][event][0]["command"];
    let step = |text: &str| {
        json!({"step_index": 0, "source": "USER_EXPLICIT", "type": "USER_INPUT", "content": text})
            .to_string()
            + "\n"
    };
    let logs = ".gemini/antigravity/brain/one/.system_generated/logs";
    world.write(format!("{logs}/transcript_full.jsonl"), step(FACT));
    let cut = world.write(
        format!("{logs}/transcript.jsonl"),
        step("The staging <truncated>"),
    );
    let stop = json!({"conversationId": "one", "workspacePaths": [project], "transcriptPath": cut});
    assert_eq!(fire(&world, line("Stop"), &stop), json!({}));
    assert_eq!(world.texts(), [FACT]);
    assert!(verdict_on_agents(&world).contains("Antigravity: last saved at"));

    for (invocation, is_briefed) in [(0, true), (2, false), (0, true)] {
        let call = json!({"conversationId": "two", "workspacePaths": [project], "invocationNum": invocation});
        let told = fire(&world, line("PreInvocation"), &call);
        assert_eq!(
            told["injectSteps"].to_string().contains(FACT),
            is_briefed,
            "{told}"
        );
    }
}

#[test]
fn a_channel_of_qwen_code_is_told_nothing() {
    let world = bare_world();
    world.ok(&SETUP);
    world.write(".mempalace/identity.txt", "I am Ines.");
    world.ok(&["add", "--wing", "general", "Never deploy on Fridays."]);
    let line =
        parsed(&world, ".qwen/settings.json")["hooks"]["SessionStart"][0]["hooks"][0]["command"]
            .clone();
    let own = fire(&world, &line, &json!({"session_id": "a"}));
    assert!(own.to_string().contains("I am Ines."), "{own}");
    assert_eq!(
        fire(
            &world,
            &line,
            &json!({"session_id": "b", "source_type": "channel"})
        ),
        json!({})
    );

    let guard = parsed(&world, ".qwen/settings.json")["hooks"]["PreToolUse"][0].clone();
    assert_eq!(guard["matcher"], "^mcp__mempalace__");
    let line = &guard["hooks"][0]["command"];
    let mut call = json!({"session_id": "b", "hook_event_name": "PreToolUse",
                          "tool_name": "mcp__mempalace__mempalace_search"});
    assert_eq!(fire(&world, line, &call), json!({}));
    call["source_type"] = "channel".into();
    let answer = fire(&world, line, &call);
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");

    call["source_type"].take();
    let without_daemon = world.with("QWEN_CODE_DISABLE_CRON", "1");
    assert_eq!(fire(&without_daemon, line, &call), answer);
}
