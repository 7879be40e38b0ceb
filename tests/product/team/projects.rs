//! Which wing a member's project has on a team's server.

use std::cell::Cell;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Member, token};
use crate::hooks::{hook, set_up, stored};
use crate::hub::Hub;
use crate::world::{MCP, Server, World, transcript_line};

const ACME: &str = "https://ada:hunter2@example.org/acme/api.git";
const GLOBEX: &str = "git@example.org:globex/api.git";
const DECISION: &str = "We decided to round invoices with ledger code QX-4471.";

/// A member's machine with one clone, in a folder that is shared with the team.
struct Laptop {
    world: World,
    folder: PathBuf,
    name: &'static str,
    conversations: Cell<u32>,
}

impl Laptop {
    fn new(hub: &Hub, secret: &str, name: &'static str, folder: &str, remote: &str) -> Self {
        let world = set_up(World::without_model())
            .with("MEMPALACE_SERVER_URL", &hub.base)
            .with("MEMPALACE_SERVER_TOKEN", secret);
        let settings = r#"{"team_projects": ["~/work"]}"#;
        world.write(".config/mempalace/config.json", settings);
        Self {
            folder: clone(&world, folder, remote),
            world,
            name,
            conversations: Cell::new(0),
        }
    }

    fn next_session(&self) -> String {
        self.conversations.set(self.conversations.get() + 1);
        format!("{}{}", self.name, self.conversations.get())
    }

    /// Holds a new conversation of one prompt, and returns what the hook says.
    fn say(&self, text: &str) -> String {
        self.converse(&[(&self.folder, text)])
    }

    fn converse(&self, turns: &[(&PathBuf, &str)]) -> String {
        let session = self.next_session();
        let first = session
            .bytes()
            .fold(0, |sum, byte| 7 * sum + u32::from(byte));
        let mut rows = String::new();
        for ((folder, text), number) in turns.iter().zip(10 * first..) {
            let line = transcript_line(&session, number, "user", "2026-03-01T09:00:00Z", text);
            let mut row: Value = serde_json::from_str(&line).unwrap();
            row["cwd"] = json!(folder);
            rows += &format!("{row}\n");
        }
        let path = self.world.write(format!("{session}.jsonl"), rows);
        let payload = json!({"session_id": session, "transcript_path": path, "cwd": self.folder});
        hook(&self.world, "claude-code", "stop", &payload).to_string()
    }

    /// Returns whether a new conversation is told of [`DECISION`], by its hook and by the tool alike.
    #[track_caller]
    fn is_briefed(&self) -> bool {
        let start = json!({"session_id": self.next_session(), "cwd": self.folder});
        let told = hook(&self.world, "claude-code", "session-start", &start).to_string();
        assert!(!told.contains("could not"), "{told}");
        let asked = self.call("brief", json!({}));
        assert_eq!(
            told.contains("QX-4471"),
            asked.contains("QX-4471"),
            "{told} {asked}"
        );
        told.contains("QX-4471")
    }

    fn call(&self, tool: &str, arguments: Value) -> String {
        let mut command = self.world.command(MCP, &["--tools", "core"]);
        command.current_dir(&self.folder);
        Server::start(command).attempt(tool, arguments).to_string()
    }
}

fn clone(world: &World, folder: &str, remote: &str) -> PathBuf {
    world.write(format!("work/{folder}/.git/HEAD"), "ref: refs/heads/main\n");
    let config = format!("[remote \"origin\"]\n\turl = {remote}\n");
    world.write(format!("work/{folder}/.git/config"), config);
    world.home.join("work").join(folder)
}

/// Returns how many drawers each wing has.
fn wings(server: &World) -> Value {
    server.server().call("list_wings", json!({}))["wings"].clone()
}

#[test]
fn namesakes_get_two_wings_and_clones_get_one() {
    let server = World::without_model();
    let secret = token(&server, "team", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::new(&hub, &secret, "ada", "api", ACME);
    let bo = Laptop::new(&hub, &secret, "bo", "api", GLOBEX);
    let cy = Laptop::new(&hub, &secret, "cy", "backend", "git@example.org:Acme/api");

    // Asking first gives Bo no claim to the name.
    assert!(!bo.is_briefed());
    ada.say(DECISION);
    assert!(!bo.is_briefed() && cy.is_briefed());
    bo.say("Ship on Fridays.");
    cy.say("Keep the ledger.");
    assert!(!bo.is_briefed());
    assert_eq!(wings(&server), json!({"api": 2, "globex_api": 1}));

    // A turn that is said in another project goes by that one's remote.
    let visited = clone(&cy.world, "api", GLOBEX);
    cy.converse(&[(&cy.folder, "Price it."), (&visited, "Pack it.")]);
    assert_eq!(wings(&server), json!({"api": 3, "globex_api": 2}));

    server.ok(&["wings", "rename", "api", "ledger", "--yes"]);
    cy.say("Close the books.");
    assert_eq!(wings(&server), json!({"ledger": 4, "globex_api": 2}));
}

#[test]
fn a_note_records_its_project_as_a_turn_does() {
    let server = World::without_model();
    let secret = token(&server, "team", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::new(&hub, &secret, "ada", "api", ACME);
    let bo = Laptop::new(&hub, &secret, "bo", "api", GLOBEX);
    ada.call("remember", json!({"text": DECISION}));
    bo.call("remember", json!({"text": "Ship on Fridays."}));
    assert_eq!(wings(&server), json!({"api": 1, "globex_api": 1}));
    assert!(ada.is_briefed() && !bo.is_briefed());
}

#[test]
fn the_first_remote_adopts_a_wing_and_a_named_wing_is_shared() {
    let server = World::without_model();
    let secret = token(&server, "team", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::new(&hub, &secret, "ada", "api", ACME);
    let bo = Laptop::new(&hub, &secret, "bo", "api", GLOBEX);
    let note = json!({"text": DECISION, "wing": "api"});
    ada.call("remember", note);
    assert!(ada.is_briefed());
    ada.say("Keep the ledger.");
    assert_eq!(wings(&server), json!({"api": 2}));
    assert!(!bo.is_briefed());

    bo.world.write("work/api/mempalace.yaml", "wing: api\n");
    bo.say("Ship on Fridays.");
    assert_eq!(wings(&server), json!({"api": 3}));
}

#[test]
fn a_project_without_a_remote_shares_no_wing_with_a_namesake_that_has_one() {
    let server = World::without_model();
    let secret = token(&server, "team", &[]);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::new(&hub, &secret, "ada", "api", "");
    let bo = Laptop::new(&hub, &secret, "bo", "api", GLOBEX);
    let cy = Laptop::new(&hub, &secret, "cy", "api", "");
    ada.say(DECISION);
    bo.say("Ship on Fridays.");
    assert!(!bo.is_briefed() && cy.is_briefed());

    // It keeps its wing when it is given a remote, and a later namesake then stays out.
    clone(&ada.world, "api", ACME);
    ada.say("Keep the ledger.");
    assert!(!cy.is_briefed());
    cy.say("Water the ferns.");
    cy.say("And the ivy.");
    assert_eq!(
        wings(&server),
        json!({"api": 2, "globex_api": 1, "api_2": 2})
    );
}

#[test]
fn a_namesake_does_not_take_the_wing_in_which_a_limited_token_works() {
    let server = World::without_model();
    let all = token(&server, "team", &[]);
    let api = token(&server, "intern", &["--wing", "api"]);
    let hub = Hub::serve(&server, &[]);
    let intern = Laptop::new(&hub, &api, "ivy", "api", ACME);
    intern.say("Close the books.");
    Laptop::new(&hub, &all, "bo", "api", GLOBEX).say(DECISION);
    assert!(!intern.is_briefed());
    Laptop::new(&hub, &all, "ada", "api", ACME).say("Keep the ledger.");
    intern.say("Open the books.");
    assert_eq!(wings(&server), json!({"api": 3, "globex_api": 1}));
}

#[test]
fn a_limited_token_neither_finds_nor_captures_another_wings_project() {
    let server = World::without_model();
    let all = token(&server, "team", &[]);
    let garden = token(&server, "guest", &["--wing", "garden"]);
    let api = token(&server, "intern", &["--wing", "api"]);
    let hub = Hub::serve(&server, &[]);
    let ada = Laptop::new(&hub, &all, "ada", "api", ACME);
    let guest = Laptop::new(&hub, &garden, "gus", "garden", ACME);
    assert_eq!(guest.say("Before."), "{}");
    guest.call("remember", json!({"text": "A note."}));
    ada.say(DECISION);
    assert_eq!(guest.say("After."), "{}");
    ada.say(DECISION);
    assert_eq!(wings(&server), json!({"api": 2, "garden": 3}));
    assert!(!guest.is_briefed());

    // Within its own wings, a token's projects are found and kept apart as anybody's are.
    let intern = Laptop::new(&hub, &api, "ivy", "backend", ACME);
    let namesake = Laptop::new(&hub, &api, "ned", "api", GLOBEX);
    assert!(namesake.say("Ship on Fridays.").contains("limited to api"));
    assert!(!namesake.is_briefed());
    assert!(intern.is_briefed());
    assert_eq!(intern.say("Close the books."), "{}");
    assert_eq!(wings(&server), json!({"api": 3, "garden": 3}));
}

#[test]
fn a_remote_with_a_login_is_refused() {
    let server = World::without_model();
    let secret = token(&server, "team", &[]);
    let hub = Hub::serve(&server, &[]);
    let turn = json!({"id": format!("drawer_{:024x}", 1), "kind": "user",
                      "said_at": "2026-03-01T09:00:00Z", "text": DECISION});
    let delivery = json!({"host": "claude-code", "recorder": "Claude Code", "key": "chat",
                          "path": "/chat.jsonl", "wing": "api", "room": "general", "turns": [turn],
                          "projects": {"api": {"remote": "ada:hunter2@example.org/api"}}});
    let member = Member {
        hub: &hub,
        secret: &secret,
    };
    let reply = member.send("POST", "/hooks/turns", &delivery.to_string());
    assert_eq!(reply.status, 400, "{}", reply.text);
    assert!(reply.text.contains("HOST/PATH") && !reply.text.contains("hunter2"));
    assert!(stored(&server).is_empty());
}
