//! A member's commands, which act on the palace that the hooks write to.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};

use super::token;
use crate::hooks::{hook, stored};
use crate::hub::Hub;
use crate::world::{CLI, MCP, Output, Server, World, strings};

/// A member who shares `~/billing`, and keeps `~/diary` to herself.
struct Laptop(World);

impl Laptop {
    fn of(hub: &Hub, secret: &str) -> Self {
        let world = World::without_model();
        for project in ["billing", "diary"] {
            world.write(format!("{project}/.git/HEAD"), "ref: refs/heads/main\n");
        }
        let settings =
            json!({"server_url": hub.base, "server_token": secret, "team_projects": ["~/billing"]});
        world.write(".config/mempalace/config.json", settings.to_string());
        Self(world)
    }

    fn feed(&self, folder: &str, arguments: &[&str], input: &str) -> Output {
        let mut command = self.0.command(CLI, arguments);
        command.current_dir(self.0.home.join(folder));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        child.wait_with_output().unwrap().into()
    }

    fn run(&self, folder: &str, arguments: &[&str]) -> Output {
        self.feed(folder, arguments, "")
    }

    #[track_caller]
    fn ok(&self, folder: &str, arguments: &[&str]) -> String {
        let output = self.run(folder, arguments);
        assert_eq!(output.code, 0, "{arguments:?}: {output:?}");
        output.out
    }

    #[track_caller]
    fn json(&self, folder: &str, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(folder, &[arguments, &["--json"]].concat())).unwrap()
    }

    /// Ends a turn of a conversation in `folder` that has these messages so far.
    fn stop(&self, folder: &str, messages: &[Value]) {
        let cwd = self.0.home.join(folder);
        let line = |(number, message): (usize, &Value)| {
            let line = json!({
                "type": message["role"], "uuid": format!("{folder}-{number}"), "sessionId": folder, "cwd": cwd,
                "timestamp": "2026-03-01T09:00:00Z", "message": message,
            });
            format!("{line}\n")
        };
        let lines: String = messages.iter().enumerate().map(line).collect();
        let path = self.0.write(format!("{folder}.jsonl"), lines);
        let payload = json!({"session_id": folder, "transcript_path": path, "cwd": cwd});
        hook(&self.0, "claude-code", "stop", &payload);
    }
}

fn prompt(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn team(flags: &[&str]) -> (World, Hub, Laptop) {
    let server = World::without_model();
    let secret = token(&server, "ada", flags);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::of(&hub, &secret);
    (server, hub, ada)
}

#[test]
fn a_command_reads_the_palace_that_its_folders_hooks_write_to() {
    let (_server, _hub, ada) = team(&[]);
    let file = ada.0.write("billing/src/round.rs", "fn round() {}\n");
    let input = json!({"file_path": file, "content": "fn round() {}\n"});
    let edit = json!({"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "Write", "input": input}]});
    ada.stop("billing", &[prompt("Make the walrus invoices even."), edit]);
    ada.stop("diary", &[prompt("I dreamt of a walrus.")]);
    let found = |answer: &Value| strings(&answer["results"], "text");
    let search = |folder| ada.json(folder, &["search", "walrus"]);
    assert_eq!(
        found(&search("billing/src")),
        ["Make the walrus invoices even."]
    );
    assert_eq!(found(&search("diary")), ["I dreamt of a walrus."]);
    let both = search("");
    assert_eq!(
        [found(&both), found(&both["team"])],
        [found(&search("diary")), found(&search("billing"))]
    );
    assert_eq!(
        found(&ada.json("billing", &["search", "walrus", "--local"])),
        found(&both)
    );
    assert_eq!(
        found(&ada.json("diary", &["search", "walrus", "--team"])),
        found(&both["team"])
    );

    let told = ada.run("", &["search", "invoices"]);
    assert!(
        told.out.contains("On the team's server:")
            && told.err.contains("on this machine: Nothing matches"),
        "{told:?}"
    );

    let listed = ada.json("billing", &["list"]);
    let shown = ada.ok("", &["show", listed["drawers"][1]["id"].as_str().unwrap()]);
    for told in [
        shown,
        ada.ok("billing", &["log"]),
        ada.ok("billing/src", &["why", "round.rs:1"]),
    ] {
        assert!(
            told.contains("walrus invoices") && !told.contains("dreamt"),
            "{told}"
        );
    }
    assert_eq!(ada.run("", &["show", "drawer_none"]).code, 1);
}

#[test]
fn a_command_writes_to_the_team_only_in_its_projects_and_without_secrets() {
    let (server, _hub, ada) = team(&[]);
    let password = ["Winter", "2031"].concat();
    let said = ada.run("billing", &["add", "The", "password", "is", &password]);
    assert!(
        said.out.contains("in billing") && said.err.contains("masked"),
        "{said:?}"
    );
    assert_eq!(ada.feed("billing", &["add"], "From a pipe.").code, 0);
    ada.ok("diary", &["add", "Mine alone."]);
    assert!(
        ada.run("", &["add", "Mine too.", "--wing", "billing"])
            .err
            .contains("own palace")
    );
    assert_eq!(
        stored(&server),
        ["From a pipe.", "The password is [masked password]"]
    );
    assert_eq!(server.json(&["token", "log"])["writes"][0]["token"], "ada");

    let fact = ada.json("billing", &["kg", "add", "staging", "password", &password]);
    assert_eq!(fact["object"], "[masked password]");
    assert_eq!(server.json(&["secrets"])["secrets"], json!([]));

    ada.0.write("billing/fix.txt", "a\r\n\u{1b}[1m");
    let put = [
        "artifact",
        "put",
        "--kind",
        "log",
        "--created-by",
        "ada",
        "--file",
        "fix.txt",
    ];
    let receipt = ada.json("billing", &put);
    assert_eq!(
        ada.ok(
            "billing",
            &["artifact", "get", receipt["id"].as_str().unwrap()]
        ),
        "a\r\n\u{1b}[1m"
    );
}

#[test]
fn a_command_that_cannot_reach_the_teams_palace_says_so() {
    let (_server, hub, ada) = team(&[]);
    for (folder, words) in [
        ("billing", &["export"][..]),
        ("billing", &["ui"]),
        ("", &["mine", "billing"]),
    ] {
        let refused = ada.run(folder, words);
        assert!(
            refused.code == 1 && refused.err.contains("--local"),
            "{refused:?}"
        );
    }
    drop(hub);
    let failed = ada.run("billing", &["search", "walrus"]);
    assert!(
        failed.code == 1 && failed.err.contains("did not answer"),
        "{failed:?}"
    );
    assert!(!ada.0.palace.exists());

    let settings = json!({"server_url": "http://127.0.0.1:1"});
    ada.0
        .write(".config/mempalace/config.json", settings.to_string());
    assert!(
        ada.run("billing", &["status"])
            .err
            .contains("setup --share")
    );
}

#[test]
fn forget_reaches_the_server_the_outbox_and_later_turns() {
    let (server, hub, ada) = team(&[]);
    let port = hub.address().rsplit(':').next().unwrap().to_owned();
    let said = [
        "Sent: otter-9931.",
        "Waiting: otter-9931.",
        "Later: otter-9931.",
    ]
    .map(prompt);
    ada.stop("billing", &said[..1]);
    ada.ok("diary", &["add", "Own: otter-9931."]);
    drop(hub);
    ada.stop("billing", &said[..2]);
    let forget = || {
        ada.feed(
            "billing",
            &["forget", "--text", "-", "--yes"],
            "otter-9931\n",
        )
    };
    let failed = forget();
    assert!(
        failed.code == 1 && failed.err.contains("run this again"),
        "{failed:?}"
    );
    let own = ada.json("diary", &["list"]);
    assert_eq!(strings(&own["drawers"], "text"), ["Own: [forgotten]."]);

    let _hub = Hub::serve(&server, &["--port", &port]);
    ada.stop("billing", &said);
    assert_eq!(
        stored(&server),
        [
            "Later: [forgotten].",
            "Sent: otter-9931.",
            "Waiting: [forgotten]."
        ]
    );
    assert_eq!(forget().code, 0);
    assert!(
        stored(&server)
            .iter()
            .all(|text| text.ends_with("[forgotten]."))
    );
    ada.ok("billing", &["forget", "--lift", "--text", "otter-9931"]);
    ada.ok("billing", &["add", "Again: otter-9931."]);
    assert_eq!(stored(&server)[0], "Again: otter-9931.");
    ada.ok("billing", &["forget", "--text=otter-9931", "--yes"]);

    ada.ok(
        "billing",
        &["forget", "--source", "../billing.jsonl", "--yes"],
    );
    assert_eq!(stored(&server), ["Again: [forgotten]."]);
}

#[test]
fn forgetting_a_wing_or_an_age_takes_no_other_text_from_the_other_palace() {
    let (server, _hub, ada) = team(&[]);
    let own = || ada.json("diary", &["list"])["total"].as_u64().unwrap();
    let everything = ["forget", "--before", "2999-01-01", "--yes"];
    ada.ok("billing", &["add", "The team's."]);
    ada.ok("diary", &["add", "First."]);
    assert!(ada.run("", &everything).err.contains("add --team"));
    assert_eq!((stored(&server).len(), own()), (1, 0));
    ada.ok("diary", &["add", "Second."]);
    ada.ok("billing", &everything);
    assert_eq!((stored(&server).len(), own()), (0, 1));
}

#[test]
fn removing_a_teams_turn_removes_this_machines_copy_of_it() {
    let (server, _hub, ada) = team(&[]);
    ada.stop("billing", &["One.", "Two.", "Three.", "Four."].map(prompt));
    ada.ok("", &["mine", "billing.jsonl", "--local"]);
    ada.ok("", &["add", "Mine.", "--wing", "billing"]);
    let own = || strings(&ada.json("diary", &["list"])["drawers"], "text");
    let ids = strings(&ada.json("billing", &["list"])["drawers"], "id");
    assert_eq!(own().len(), 5);

    ada.ok("billing", &["delete", &ids[0]]);
    let mut command = ada.0.command(MCP, &[]);
    command.current_dir(ada.0.home.join("billing"));
    Server::start(command).call("delete_drawer", json!({"drawer_id": ids[1]}));
    assert_eq!((stored(&server).len(), own().len()), (2, 3));

    let preview = ada.json("billing", &["forget", "--wing", "billing"]);
    assert_eq!([&preview["drawers"], &preview["team"]["drawers"]], [2, 2]);
    ada.ok("billing", &["forget", "--wing", "billing", "--yes"]);
    assert_eq!((stored(&server).len(), own()), (0, vec!["Mine.".into()]));
}

#[test]
fn the_server_is_never_sent_the_string_that_is_forgotten() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (_server, _hub, ada) = team(&[]);
    let url = format!("http://{}", listener.local_addr().unwrap());
    let settings = json!({"server_url": url, "team_projects": ["~/billing"]});
    ada.0
        .write(".config/mempalace/config.json", settings.to_string());
    for words in [
        &["forget", "--text", "quillon"][..],
        &["forget", "--text=quillon", "--yes"],
        &["forget", "--text", "-", "--lift"],
    ] {
        let heard = std::thread::scope(|scope| {
            let hearing = scope.spawn(|| {
                let mut stream = BufReader::new(listener.accept().unwrap().0);
                let mut heard = Vec::new();
                while !heard.ends_with(b"false}") {
                    assert!(stream.read_until(b'}', &mut heard).unwrap() > 0);
                }
                String::from_utf8(heard).unwrap()
            });
            ada.feed(
                "billing",
                words,
                if words.contains(&"-") { "quillon" } else { "" },
            );
            hearing.join().unwrap()
        });
        assert!(
            heard.contains("digest") && !heard.contains("quillon"),
            "{heard}"
        );
    }
}

#[test]
fn a_client_with_no_project_open_keeps_its_notes_from_the_team_unless_told_otherwise() {
    let (server, _hub, ada) = team(&[]);
    ada.0.server().add("Mine.");
    let world = ada.0.with("MEMPALACE_MCP_TEAM_WITHOUT_PROJECT", "true");
    world.server().add("Ours.");
    assert_eq!(stored(&server), ["Ours."]);
}

#[test]
fn a_relayed_command_has_only_its_tokens_rights_and_none_of_the_servers_files() {
    let (server, hub, guest) = team(&["--wing", "billing"]);
    server.ok(&["add", "A zanzibar secret.", "--wing", "hidden"]);
    server.write(".mempalace/identity.txt", "The zanzibar owner.");
    let file = server.write("key.txt", "A zanzibar key.");
    let reader = Laptop::of(&hub, &token(&server, "bo", &["--read-only"]));
    for words in [
        &["list"][..],
        &["status"],
        &["wake-up"],
        &["search", "secret"],
        &["secrets"],
        &["log", "--all"],
    ] {
        let told = guest.run("billing", words);
        assert!(
            !format!("{told:?}").contains("zanzibar") && !told.out.contains("hidden"),
            "{told:?}"
        );
    }
    assert_eq!(
        guest
            .run("billing", &["forget", "--wing", "hidden", "--yes"])
            .code,
        1
    );
    assert_eq!(reader.run("billing", &["add", "No."]).code, 1);
    assert_eq!(stored(&server), ["A zanzibar secret."]);

    let file = file.to_str().unwrap();
    for words in [
        &["token", "create", "mallory"][..],
        &["export"],
        &["mine", file],
        &["list", "--palace", "other"],
        &[
            "artifact",
            "put",
            "--kind",
            "log",
            "--created-by",
            "a",
            "--file",
            file,
        ],
        &["artifact", "get", "art_1", "--out", file],
    ] {
        let outcome = hub
            .send(
                "POST",
                "/commands",
                &[],
                &json!({"words": words}).to_string(),
            )
            .json();
        assert!(
            outcome["code"] == 1 && outcome["out"] == "",
            "{words:?}: {outcome}"
        );
    }
}
