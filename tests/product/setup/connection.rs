//! Entries reach the palace or the server that the shell reached, with none of its variables.

use std::process::Command;

use serde_json::json;

use super::{
    CLAUDE, bare_world, command_of, parsed, read, say, snapshot, typed, verdict_on_agents,
    words_of_entry, words_of_stop,
};
use crate::world::{BILLING, Server, World, test_dsn};

const SETUP: [&str; 4] = ["setup", "--yes", "--only", "claude-code"];

const SETTINGS: &str = ".config/mempalace/config.json";

fn without_variables(world: &World, words: &[String]) -> Command {
    let mut command = command_of(world, words);
    let system = std::env::var_os("SYSTEMROOT").map(|folder| ("SYSTEMROOT", folder));
    let kept = [
        ("HOME", world.home.as_os_str()),
        ("USERPROFILE", world.home.as_os_str()),
        ("HF_HUB_OFFLINE", "1".as_ref()),
    ];
    command.env_clear().envs(kept).envs(system);
    command
}

/// Has the hook save a turn in `folder`, and the server a note, as a host with a bare environment would.
fn use_entries(world: &World, folder: &str) {
    let transcript = say(world, "Said to the hook.");
    let payload = json!({"session_id": "one", "transcript_path": transcript, "cwd": folder});
    let hook = without_variables(world, &words_of_stop(world));
    assert_eq!(typed(hook, &payload.to_string()).out.trim(), "{}");

    let entry = &parsed(world, ".claude.json")["mcpServers"]["mempalace"];
    let mut server = without_variables(world, &words_of_entry(entry));
    server.env("CLAUDE_PROJECT_DIR", folder);
    let reply = Server::start(server).attempt("remember", json!({"text": "Given to the tool."}));
    assert_eq!(reply["result"]["isError"], false, "{reply}");
}

fn assert_both_arrived(listed: &str) {
    for text in ["Said to the hook.", "Given to the tool."] {
        assert!(listed.contains(text), "{text} is not in {listed}");
    }
}

#[test]
fn an_endpoint_that_variables_chose_is_written_down() {
    let url = crate::models::serve(Default::default());
    let world = (bare_world().on_sqlite())
        .with("MEMPALACE_EMBEDDING_MODEL", "openai-compat")
        .with("MEMPALACE_EMBEDDING_API_URL", &url)
        .with("MEMPALACE_EMBEDDING_API_MODEL", "two-subjects");
    world.ok(&SETUP);
    let expected = json!({
        "embedding_model": "openai-compat",
        "embedding_api_url": url,
        "embedding_api_model": "two-subjects",
    });
    assert_eq!(parsed(&world, SETTINGS), expected);
}

#[test]
fn a_team_server_that_variables_chose_is_kept_out_of_the_hosts_files_and_reached() {
    for settings_folder in [".config/mempalace", "elsewhere"] {
        let server = World::without_model();
        let secret = server.json(&["token", "create", "ada"])["secret"].clone();
        let secret = secret.as_str().unwrap();
        let hub = crate::hub::Hub::serve(&server, &[]);
        let world = bare_world().on_sqlite();
        let folder = world.home.join(settings_folder);
        let world = world
            .with("MEMPALACE_CONFIG_DIR", folder.to_str().unwrap())
            .with("MEMPALACE_SERVER_URL", &hub.base)
            .with("MEMPALACE_SERVER_TOKEN", secret)
            .with("MEMPALACE_TEAM_PROJECTS", BILLING);
        world.write(CLAUDE, "{}");
        assert!(verdict_on_agents(&world).contains("agents do not get them"));

        let out = world.ok(&SETUP);
        assert!(
            out.contains(&format!("and {}.", hub.base)) && !out.contains(secret),
            "{out}"
        );
        assert!(!verdict_on_agents(&world).contains("agents do not get them"));
        assert!(!(read(&world, CLAUDE) + &read(&world, ".claude.json")).contains(secret));
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let settings = folder.join("config.json").metadata().unwrap();
            assert_eq!(settings.mode() & 0o077, 0);
        }
        use_entries(&world, BILLING);
        assert_both_arrived(&server.ok(&["list"]));
    }
}

#[test]
fn a_variable_that_contradicts_the_file_stops_the_setup() {
    let world = bare_world().with("MEMPALACE_SERVER_URL", "http://127.0.0.1:1");
    world.write(SETTINGS, r#"{"server_url": "http://127.0.0.1:2"}"#);
    let before = snapshot(&world);
    let refused = world.run(&SETUP);
    assert!(
        refused.code == 1
            && refused
                .err
                .contains("MEMPALACE_SERVER_URL differs from server_url"),
        "{refused:?}"
    );
    assert_eq!(snapshot(&world), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_is_reached_however_it_was_chosen() {
    for flags in [&[][..], &["--backend", "pgvector"], &["--palace", "other"]] {
        let mut world = bare_world().on_postgres(&test_dsn());
        if flags.contains(&"--backend") {
            world = world.with("MEMPALACE_BACKEND", "sqlite");
        }
        world.ok(&[flags, &SETUP].concat());
        use_entries(&world, BILLING);
        assert_both_arrived(&world.ok(&[flags, &["list"]].concat()));
        assert!(!world.palace.join("palace.sqlite3").exists());
        if flags.contains(&"--backend") {
            let refused = world.run(&SETUP);
            assert!(
                refused.code == 1 && refused.err.contains("in PostgreSQL"),
                "{refused:?}"
            );
        }
    }
}
