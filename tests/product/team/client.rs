//! Hooks and stdio servers on a laptop that uses a team's server.

use serde_json::{Value, json};

use super::{eventually, token};
use crate::hooks::{hook, set_up, stored};
use crate::hub::Hub;
use crate::world::{BILLING, MCP, Server, World, strings, transcript_line};

const DECISION: &str = "We decided to round invoices with ledger code QX-4471.";

fn laptop(hub: &Hub, secret: &str) -> World {
    let world = set_up(World::without_model());
    let projects = [
        BILLING,
        &BILLING.replace("ines", "bo"),
        &BILLING.replace("billing", "garden"),
        "~/garden",
    ];
    let settings = json!({"team_projects": projects}).to_string();
    world.write(".config/mempalace/config.json", settings);
    world
        .with("MEMPALACE_SERVER_URL", &hub.base)
        .with("MEMPALACE_SERVER_TOKEN", secret)
        .with("MEMPALACE_MCP_TEAM_WITHOUT_PROJECT", "true")
}

/// Ends a turn of a conversation in `billing` that has these prompts so far.
fn stop(world: &World, session: &str, prompts: &[&str]) -> Value {
    let first = 100 * session.len() as u32;
    let lines = prompts
        .iter()
        .zip(first..)
        .map(|(text, n)| transcript_line(session, n, "user", "2026-03-01T09:00:00Z", text));
    let path = world.write(format!("{session}.jsonl"), lines.collect::<String>());
    hook(
        world,
        "claude-code",
        "stop",
        &json!({"session_id": session, "transcript_path": path, "cwd": BILLING}),
    )
}

fn team_findings(world: &World) -> Vec<String> {
    let report: Value = serde_json::from_str(&world.run(&["doctor", "--json"]).out).unwrap();
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["subject"] == "team");
    strings(&findings.cloned().collect(), "text")
}

#[test]
fn one_laptop_recalls_what_another_saved() {
    let server = World::new();
    let ada = token(&server, "ada", &[]);
    let bo = token(&server, "bo", &["--read-only"]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &ada);
    let bo = laptop(&hub, &bo);
    assert_eq!(
        stop(
            &ada,
            "one",
            &[DECISION, "Mine is <private>heron</private> only."]
        ),
        json!({})
    );
    let texts = stored(&server);
    assert!(
        texts.len() == 2 && texts[1] == DECISION && !texts[0].contains("heron"),
        "{texts:?}"
    );
    assert_eq!(server.json(&["token", "log"])["writes"][0]["token"], "ada");
    assert!(!ada.palace.exists());

    let start = json!({"session_id": "other", "cwd": BILLING.replace("ines", "bo")});
    assert!(
        hook(&bo, "claude-code", "session-start", &start)
            .to_string()
            .contains("QX-4471")
    );
}

#[test]
fn turns_wait_while_the_server_is_away() {
    let server = World::without_model();
    let secret = token(&server, "ada", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &secret);
    let port = hub.address().rsplit(':').next().unwrap().to_owned();
    drop(hub);
    assert!(
        stop(&ada, "one", &["First."])["systemMessage"]
            .as_str()
            .unwrap()
            .contains("sent later")
    );
    assert_eq!(stop(&ada, "one", &["First.", "Second."]), json!({}));
    assert!(team_findings(&ada)[1].starts_with("2 files"));
    assert!(
        ada.server().refusal("status", json!({}))["error"]
            .as_str()
            .unwrap()
            .contains("did not answer")
    );
    std::fs::remove_file(ada.home.join("one.jsonl")).unwrap();

    let hub = Hub::serve(&server, &["--port", &port]);
    assert_eq!(stop(&ada, "later", &["Third."]), json!({}));
    assert_eq!(stored(&server), ["First.", "Second.", "Third."]);

    drop(hub);
    stop(&ada, "later", &["Third.", "Unsent."]);
    let _hub = Hub::serve(&server, &["--port", &port]);
    let _agent = ada.server();
    eventually("an idle agent's server sends them", || {
        stored(&server).len() == 4
    });
}

#[test]
fn refused_turns_are_kept_and_told_of() {
    let server = World::without_model();
    let secret = token(&server, "guest", &["--wing", "garden"]);
    let hub = Hub::serve(&server, &[]);
    let guest = laptop(&hub, &secret);
    assert!(
        stop(&guest, "one", &["About billing."])["systemMessage"]
            .as_str()
            .unwrap()
            .contains("limited to garden")
    );
    assert!(stored(&server).is_empty() && team_findings(&guest)[1].contains("refused 1 file"));

    server.ok(&["token", "revoke", "guest"]);
    let notice = stop(&guest, "one", &["About billing.", "More."]).to_string();
    assert!(
        notice.contains("Check server_token") && !notice.contains(&secret),
        "{notice}"
    );
}

#[test]
fn hooks_neither_recall_from_another_wing_nor_add_to_its_conversations() {
    let server = World::without_model();
    let ada = token(&server, "ada", &[]);
    let guest = token(&server, "guest", &["--wing", "garden"]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &ada);
    let guest = laptop(&hub, &guest);
    stop(&ada, "one", &[DECISION]);
    let asking =
        json!({"session_id": "two", "cwd": BILLING, "prompt": "What was decided about QX-4471?"});
    for (world, is_told) in [(&guest, false), (&ada, true)] {
        let said =
            ["prompt", "session-start"].map(|event| hook(world, "claude-code", event, &asking));
        assert_eq!(
            json!(said).to_string().contains("round invoices"),
            is_told,
            "{said:?}"
        );
    }

    let line = transcript_line("one", 7, "user", "2026-03-01T09:00:00Z", "An intrusion.")
        .replace("billing", "garden");
    let intruding = json!({"session_id": "one", "transcript_path": guest.write("one.jsonl", line)});
    assert!(
        hook(&guest, "claude-code", "stop", &intruding)
            .to_string()
            .contains("what another wing holds")
    );
    assert!(!stored(&server).concat().contains("intrusion"));
}

#[test]
fn a_project_that_opted_out_sends_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let world = set_up(World::without_model()).with(
        "MEMPALACE_SERVER_URL",
        &format!("http://{}", listener.local_addr().unwrap()),
    );
    world.write(
        ".config/mempalace/config.json",
        r#"{"team_projects": "~/diary", "hooks": {"ignore": ["~/diary"]}}"#,
    );
    let folder = world.write("diary/a.txt", "").with_file_name("");
    let prompt =
        json!({"session_id": "one", "cwd": folder, "prompt": "What did I write about the move?"});
    assert_eq!(hook(&world, "claude-code", "prompt", &prompt), json!({}));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn every_set_of_tools_works_through_the_server() {
    let server = World::without_model();
    let secret = token(&server, "ada", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &secret);
    let mut full = ada.server();
    let folder = ada.write("garden/a.txt", "").with_file_name("");
    full.add("The kiln is hot.");
    assert_eq!(
        full.refusal("delete_drawer", json!({"drawer_id": "none"})),
        server
            .server()
            .refusal("delete_drawer", json!({"drawer_id": "none"}))
    );
    assert_eq!(full.attempt("search", json!({}))["error"]["code"], -32602);

    let mut command = ada.command(MCP, &["--tools", "core"]);
    command.current_dir(folder);
    let mut core = Server::start(command);
    core.attempt("remember", json!({"text": "The barley is sown."}));
    assert!(
        core.attempt("search", json!({"query": "kiln"}))
            .to_string()
            .contains("The kiln is hot.")
    );
    assert_eq!(
        full.call("list_wings", json!({}))["wings"],
        json!({"garden": 1, "notes": 1})
    );

    let mut light = Server::start(ada.command(env!("CARGO_BIN_EXE_mempalace-light-mcp"), &[]));
    let found = light.request(
        "tools/call",
        json!({"name": "palace_query", "arguments": {"query": "FIND barley IN Garden"}}),
    );
    assert!(found.to_string().contains("The barley is sown."), "{found}");
    assert!(!ada.palace.exists());
}

#[test]
fn only_the_teams_projects_are_sent_and_the_rest_is_kept_at_home() {
    let server = World::without_model();
    let secret = token(&server, "ada", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &secret);
    // The home folder is no project, even when it is listed.
    ada.write(
        ".config/mempalace/config.json",
        r#"{"team_projects": ["~"]}"#,
    );
    let [shop, novel] =
        ["shop", "novel"].map(|name| ada.write(format!("{name}/a.txt"), "").with_file_name(""));
    let mut number = 0;
    let mut converse = |session: &str, turns: &[(&std::path::Path, &str)]| {
        let mut rows = String::new();
        for (folder, text) in turns {
            number += 1;
            let line = transcript_line(session, number, "user", "2026-03-01T09:00:00Z", text);
            let mut row: Value = serde_json::from_str(&line).unwrap();
            row["cwd"] = json!(folder);
            rows += &format!("{row}\n");
        }
        let path = ada.write(format!("{session}.jsonl"), rows);
        let mut payload =
            json!({"session_id": session, "transcript_path": path, "cwd": turns.last().unwrap().0});
        let told = hook(&ada, "claude-code", "stop", &payload).to_string();
        payload["last_assistant_message"] = format!("Reply in {session}.").into();
        told + &hook(&ada, "claude-code", "stop", &payload).to_string()
    };
    let told = converse("early", &[(&shop, "Before sharing.")]);
    assert_eq!(told.matches("mempalace setup --share").count(), 1, "{told}");
    assert_ne!(
        ada.run(&["setup", "-y", "--only", "codex", "--share", "~"])
            .code,
        0
    );
    ada.ok(&["setup", "-y", "--only", "codex", "--share", "shop"]);

    converse(
        "work",
        &[
            (&shop, "Price it."),
            (&novel, "Chapter two."),
            (&shop, "Ship it."),
        ],
    );
    converse(
        "private",
        &[(&ada.home, "My resignation."), (&shop, "Hand over.")],
    );
    converse("book", &[(&novel, "Never kill the narrator.")]);

    assert_eq!(stored(&server), ["Price it.", "Reply in work.", "Ship it."]);
    let at_home = stored(&ada).concat();
    for text in [
        "Before sharing",
        "Chapter two",
        "resignation",
        "Hand over",
        "Reply in book",
    ] {
        assert!(at_home.contains(text), "{text}: {at_home}");
    }
    assert!(!at_home.contains("Price it"));
    let start = json!({"session_id": "next", "cwd": novel});
    assert!(
        hook(&ada, "claude-code", "session-start", &start)
            .to_string()
            .contains("narrator")
    );

    // After a compaction, each conversation is briefed by the palace that has it.
    for session in ["work", "private"] {
        let path = ada.home.join(format!("{session}.jsonl"));
        let payload = json!({"session_id": session, "transcript_path": path, "cwd": shop, "source": "compact"});
        let brief = hook(&ada, "claude-code", "session-start", &payload).to_string();
        assert_eq!(
            brief.contains("Reply in work"),
            session == "work",
            "{brief}"
        );
    }

    for (folder, palace) in [(&novel, &ada), (&shop, &server)] {
        let mut command = ada.command(MCP, &["--tools", "core"]);
        command.current_dir(folder);
        Server::start(command).attempt("remember", json!({"text": "A note."}));
        assert!(stored(palace).contains(&"A note.".to_owned()));
    }
    assert_eq!(stored(&server).concat().matches("A note.").count(), 1);
}

#[test]
fn no_token_or_key_goes_to_another_machine_in_clear_unless_that_is_allowed() {
    let server = World::without_model().with("MEMPALACE_MCP_EXTRA_ALLOWED_HOSTS", "0.0.0.0");
    let secret = token(&server, "ada", &[]);
    let hub = Hub::serve(&server, &[]);
    // The same server, by a spelling of its address that is not recognised as this machine's.
    let url = hub.base.replace("127.0.0.1", "0.0.0.0");
    let ada = laptop(&hub, &secret).with("MEMPALACE_SERVER_URL", &url);
    let keyed = World::without_model()
        .with("MEMPALACE_EMBEDDING_MODEL", "openai-compat")
        .with("MEMPALACE_EMBEDDING_API_URL", &url)
        .with("MEMPALACE_EMBEDDING_API_MODEL", "m")
        .with("MEMPALACE_EMBEDDING_API_KEY", &secret);
    let other = World::without_model();
    other.ok(&["add", "A note.", "--wing", "w"]);
    let asks = ["--llm-endpoint", &url, "--llm-api-key", &secret];
    for refusal in [
        stop(&ada, "one", &["First."]).to_string(),
        ada.server().refusal("status", json!({})).to_string(),
        keyed.run(&["add", "A note."]).err,
        other
            .run(&["logstream", "sync", "--peer", &url, "--token", &secret])
            .out,
        other
            .run(&[&["init", ".", "--yes"][..], &asks].concat())
            .err,
    ] {
        assert!(
            refusal.contains("unencrypted") && !refusal.contains(&secret),
            "{refusal}"
        );
    }
    assert!(stored(&server).is_empty());

    if cfg!(unix) {
        let ada = ada.with("MEMPALACE_ALLOW_PLAIN_HTTP", "true");
        assert_eq!(stop(&ada, "one", &["First."]), json!({}));
        assert_eq!(stored(&server), ["First."]);
    }
}

#[test]
fn secrets_are_masked_before_they_leave_for_the_team() {
    let server = World::without_model();
    let secret = token(&server, "ada", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = laptop(&hub, &secret);
    let said = format!("The staging password is {}.", ["Winter", "2031"].concat());
    stop(&ada, "one", &[&said]);
    let note = json!({"wing": "notes", "room": "general", "content": said});
    assert!(ada.server().call("add_drawer", note)["notice"].is_string());
    assert_eq!(
        stored(&server),
        ["The staging password is [masked password]."; 2]
    );
}
