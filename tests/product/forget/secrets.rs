//! Masking. Every secret here is put together when the test runs, so that no scanner takes this file for a leak.

use serde_json::json;

use super::{holding, mine_afresh, prompts};
use crate::hooks::{hook, set_up};
use crate::world::{MCP, Server, World, strings};

const NOWHERE: [&str; 0] = [];
const HASH: &str = "9f3c2ab7e41d05c86b2a90d3f1e7c4b5a6d8e012";

fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.alphanumeric()).collect()
}

fn token() -> String {
    ["ghp", &noise(1, 36)].join("_")
}

/// It runs over two sections, and is too short to be left out as a payload.
fn private_key() -> String {
    let armour = |word: &str| format!("-----{word} OPENSSH {} KEY-----\n", "PRIVATE");
    [
        armour("BEGIN"),
        (100..115).map(|seed| noise(seed, 64) + "\n").collect(),
        armour("END"),
    ]
    .concat()
}

/// It is longer than a passage.
fn web_token() -> String {
    format!("eyJ{}.eyJ{}.{}", noise(2, 30), noise(3, 1000), noise(4, 43))
}

fn fill(world: &World) -> serde_json::Value {
    world.write(
        "shop/deploy.md",
        format!(
            "The deploy key is this.\n{}It is for the deploy.",
            private_key()
        ),
    );
    world.write(
        "shop/session.txt",
        format!("deploy cookie {} deploy", web_token()),
    );
    let said = [
        format!("deploy commit {HASH} with {}", token()),
        format!("deploy as {} deploy", web_token()),
    ];
    world.write("shop/chat.jsonl", prompts("s1", 0, said));
    world.ok(&[
        "add",
        &format!("We decided to always deploy with {}.", token()),
        "--wing",
        "billing",
    ]);
    world.ok(&["kg", "add", "deploy", "uses", &token()]);
    world.json(&["mine", "shop"])
}

/// Any 12 characters of any secret.
#[track_caller]
fn assert_masked(shown: &str) {
    let lines = (100..115).map(|seed| noise(seed, 64));
    for secret in lines.chain([token(), web_token()]) {
        let pieces = secret
            .as_bytes()
            .chunks_exact(12)
            .map(|piece| std::str::from_utf8(piece).unwrap());
        assert!(
            !pieces.into_iter().any(|piece| shown.contains(piece)),
            "{shown}"
        );
    }
}

#[test]
fn secrets_are_listed_and_masked_in_all_that_is_volunteered_but_not_by_id() {
    let world = World::new();
    assert!(fill(&world)["secrets"].as_u64() >= Some(3));
    let listed = world.json(&["secrets"])["secrets"].clone();
    let mut kinds = strings(&listed, "kind");
    kinds.sort();
    assert_eq!(
        kinds,
        ["GitHub token", "private key", "web token"],
        "{listed}"
    );
    assert!(
        listed[0]["start"] == "ghp_" && listed[0]["drawers"].as_array().unwrap().len() == 2,
        "{listed}"
    );

    let mut server = world.server();
    let mut core = Server::start(world.command(MCP, &["--tools", "core"]));
    server.call(
        "diary_write",
        json!({"agent_name": "pi", "entry": format!("deploy used {}", token())}),
    );
    let task = json!({
        "project": "billing", "from_agent": "a", "to_agent": "b", "goal": format!("deploy {}", token()),
        "branch": "main", "base_commit": "9f3c2ab", "done": "It runs",
    });
    server.call("task_create", task);
    let shown = [
        world.ok(&["search", "deploy", "--results", "30"]),
        world.ok(&["search", "deploy", "--results", "30", "--json"]),
        world.ok(&["list", "--limit", "50"]),
        world.ok(&["list", "--limit", "50", "--json"]),
        world.ok(&["wake-up", "--wing", "billing"]),
        world.ok(&["task", "list", "--json"]),
        server
            .call("search", json!({"query": "deploy", "limit": 30}))
            .to_string(),
        server
            .call("list_drawers", json!({"limit": 50}))
            .to_string(),
        server
            .call(
                "check_duplicate",
                json!({"content": "always deploy with a token", "threshold": 0.05}),
            )
            .to_string(),
        server
            .call("diary_read", json!({"agent_name": "pi"}))
            .to_string(),
        core.attempt("search", json!({"query": "deploy"}))
            .to_string(),
        core.attempt("facts", json!({"entity": "deploy"}))
            .to_string(),
        server
            .call("kg_query", json!({"entity": "deploy"}))
            .to_string(),
        server.call("kg_timeline", json!({})).to_string(),
        server.call("event_list", json!({})).to_string(),
        world.ok(&["kg", "query", "deploy"]),
        world.ok(&["kg", "timeline", "--json"]),
        world.ok(&["logstream", "list"]),
        world.ok(&["logstream", "list", "--json"]),
        world.ok(&["logstream", "wait", "--json"]),
        world.ok(&["logstream", "watch", "--from-start", "--json"]),
    ];
    for shown in &shown {
        assert_masked(shown);
        assert!(shown.contains("[masked "), "{shown}");
    }
    assert!(shown[0].contains(&format!("deploy commit {HASH} with [masked GitHub token]")));
    assert!(!shown[5].contains(&token().to_lowercase()[..16]));
    assert_masked(
        &[
            world.ok(&["secrets"]),
            world.ok(&["compress", "--dry-run"]),
            listed.to_string(),
        ]
        .concat(),
    );

    let note = listed[0]["drawers"][0]["id"].as_str().unwrap();
    assert!(world.ok(&["show", note]).contains(&token()));
    assert!(
        server
            .call("get_drawer", json!({"drawer_id": note}))
            .to_string()
            .contains(&token())
    );
    assert_masked(&core.attempt("read", json!({"id": note})).to_string());
}

#[test]
fn a_password_that_was_said_or_recorded_is_masked_for_models() {
    let world = World::without_model();
    let password = format!("Q{}7", noise(5, 9));
    let said = format!("Remember that the staging password is {password}.");
    world.ok(&["add", &said, "--wing", "shop"]);
    world.ok(&["kg", "add", "staging", "has_password", &password]);
    let mut core = Server::start(world.command(MCP, &["--tools", "core"]));
    for shown in [
        world.ok(&["wake-up", "--wing", "shop"]),
        world.ok(&["kg", "query", "staging", "--json"]),
        core.attempt("facts", json!({"entity": "staging"}))
            .to_string(),
        core.attempt("search", json!({"query": "staging"}))
            .to_string(),
        world
            .server()
            .call("kg_query", json!({"entity": "staging"}))
            .to_string(),
    ] {
        let is_shown = shown.to_lowercase().contains(&password.to_lowercase());
        assert!(shown.contains("[masked password]") && !is_shown, "{shown}");
    }
    let listed = world.json(&["secrets"])["secrets"].clone();
    assert_eq!(strings(&listed, "kind"), ["password"]);
    assert_eq!(
        strings(&listed[0]["facts"], "object"),
        ["[masked password]"]
    );
    let names = world.open().browser().entities("", 9).unwrap();
    assert!(
        names.contains(&("[masked password]".into(), 1)),
        "{names:?}"
    );
}

#[test]
fn forgetting_a_password_that_is_a_word_spares_the_word() {
    let world = World::without_model();
    let text = ["Bake the plum cake: db://ada:", "plum@oven"].concat();
    world.ok(&["add", &text, "--wing", "shop"]);
    let palace = world.open();
    let job = model::Job::unattended();
    let secret = palace.forget().secrets(None, &job).unwrap().remove(0);
    palace
        .forget()
        .apply(&secret.target().unwrap(), &job)
        .unwrap();
    assert_eq!(
        world.texts(),
        ["Bake the plum cake: db://ada[forgotten]oven"]
    );
}

#[test]
fn files_of_credentials_and_what_git_ignores_everywhere_are_not_mined() {
    let world = World::without_model();
    world.write("shop/.git/HEAD", "ref: refs/heads/main\n");
    world.write(".gitconfig", "[core]\n\texcludesFile = ~/everywhere\n");
    world.write("everywhere", "*.mine.md\n");
    world.write("shop/.gitignore", "!shared.mine.md\n");
    world.write(
        "shop/cluster",
        "apiVersion: v1\nkind: Config\nusers:\n- name: ada\n",
    );
    let left_out = "secrets.yaml Secrets.prod.json credentials gcp-service-account-key.json prod.tfvars \
                    kubeconfig .my.cnf .zsh_history client_secret_1.json docs/plans.mine.md";
    let kept = [
        "credentials.py",
        "docs/secrets.md",
        "history.txt",
        "secrets.example.yaml",
        "shared.mine.md",
    ];
    for name in left_out.split(' ').chain(kept) {
        world.write(format!("shop/{name}"), name);
    }
    world.ok(&["mine", "shop"]);
    assert_eq!(world.texts(), kept);
}

#[test]
fn a_setting_masks_them_before_they_are_stored() {
    let world = World::without_model().with("MEMPALACE_MASK_STORED_SECRETS", "true");
    let added = fill(&world)["drawers"]["added"].clone();
    for piece in [
        &token()[4..],
        &noise(120, 64),
        &web_token()[900..930],
        &noise(4, 43),
    ] {
        assert_eq!(holding(&world, piece), NOWHERE);
    }
    assert_eq!(world.json(&["secrets"])["secrets"], json!([]));
    assert!(
        world
            .texts()
            .contains(&format!("deploy commit {HASH} with [masked GitHub token]"))
    );

    // Turning it off stores no second copy of what has been mined.
    let world = world.with("MEMPALACE_MASK_STORED_SECRETS", "false");
    assert_eq!(
        mine_afresh(&world, "shop")["drawers"],
        json!({"added": 0, "present": added, "removed": 0})
    );
}

#[test]
fn a_private_span_of_a_prompt_is_never_stored() {
    let world = World::without_model();
    let said = [
        "Book the clinic <private>for my\nquillon</private> on Monday.",
        "<PRIVATE>marlspike, never closed",
    ];
    let title = json!({"type": "custom-title", "customTitle": "Book the clinic <private>for my quil", "sessionId": "s1"});
    world.write(
        "chats/a.jsonl",
        format!("{}{title}\n", prompts("s1", 0, said)),
    );
    world.ok(&["mine", "chats"]);
    assert_eq!(
        world.texts(),
        ["Book the clinic [private] on Monday.", "[private]"]
    );
    assert_eq!(
        [holding(&world, "quil"), holding(&world, "marlspike")].concat(),
        NOWHERE
    );
}

/// Appends a message to a Claude Code transcript, and has a hook save it.
fn say(world: &World, role: &str, content: serde_json::Value) {
    let path = world.home.join("a.jsonl");
    let before = std::fs::read_to_string(&path).unwrap_or_default();
    let line = json!({
        "type": role, "uuid": format!("m{}", before.len()), "sessionId": "a", "cwd": "/home/ines/shop",
        "timestamp": "2026-03-01T09:00:00Z", "message": {"role": role, "content": content},
    });
    world.write(&path, format!("{before}{line}\n"));
    hook(
        world,
        "claude-code",
        "stop",
        &json!({"session_id": "a", "transcript_path": path}),
    );
}

fn run_tool(world: &World, command: &str, output: &str) {
    let input = json!({"command": command});
    say(
        world,
        "assistant",
        json!([{"type": "tool_use", "id": command.len().to_string(), "name": "Bash", "input": input}]),
    );
    say(
        world,
        "user",
        json!([{"type": "tool_result", "tool_use_id": command.len().to_string(), "content": output}]),
    );
}

#[test]
fn secrets_in_tool_traffic_are_never_stored() {
    let world = set_up(World::without_model());
    say(&world, "user", json!("Why does the deploy fail?"));
    run_tool(
        &world,
        &format!("deploy {}", token()),
        &format!("HOST=db\nDB_PASS={}", noise(6, 12)),
    );
    let texts = [
        "HOST=db\nDB_PASS=[masked password]",
        "Why does the deploy fail?",
        "deploy [masked GitHub token]",
    ];
    assert_eq!(world.texts(), texts);
    assert_eq!(
        [
            holding(&world, &token()[4..]),
            holding(&world, noise(6, 12))
        ]
        .concat(),
        NOWHERE
    );
    world.ok(&["mine", "a.jsonl"]);
    assert_eq!(world.texts(), texts);
}

#[test]
fn a_private_span_is_cut_from_the_turns_that_later_hooks_save() {
    let world = set_up(World::without_model());
    say(
        &world,
        "user",
        json!("Log in <private>as Quillon with otter-9931</private> and look"),
    );
    run_tool(&world, "login -kotter-9931", "Hello, quillon");
    let early = json!({"session_id": "a", "last_assistant_message": "I used otter-9931."});
    hook(&world, "claude-code", "stop", &early);
    say(&world, "assistant", json!("I used otter-9931."));
    say(&world, "user", json!("Again"));
    say(&world, "assistant", json!("Still otter-9931."));
    let texts = [
        "Again",
        "Hello, [private]",
        "I used [private].",
        "Log in [private] and look",
        "Still [private].",
        "login -k[private]",
    ];
    assert_eq!(world.texts(), texts);
    assert_eq!(
        [holding(&world, "otter-9931"), holding(&world, "uillon")].concat(),
        NOWHERE
    );
    world.ok(&["mine", "a.jsonl"]);
    assert_eq!(world.texts(), texts);
}

#[test]
fn a_private_span_is_still_cut_once_the_palace_has_moved_by_a_backup() {
    let world = set_up(World::without_model().on_sqlite());
    say(&world, "user", json!("Use <private>otter-9931</private>"));
    say(&world, "assistant", json!("Done."));
    world.ok(&["backup", "moved.db"]);
    std::fs::remove_dir_all(&world.palace).unwrap();
    world.ok(&["restore", "moved.db"]);
    say(&world, "assistant", json!("It was otter-9931."));
    assert_eq!(
        world.texts(),
        ["Done.", "It was [private].", "Use [private]"]
    );
}
