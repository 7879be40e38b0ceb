//! Named tokens. On PostgreSQL too, when the whole suite runs there.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use serde_json::{Value, json};

use super::{Member, token};
use crate::hub::Hub;
use crate::world::{BILLING, World, strings, transcript_line};

/// In all that the hidden wing holds, and in no request that is checked for it.
const HIDDEN_WORD: &str = "zanzibar";

const ROUTES: [&str; 22] = [
    "/sync/version_vector",
    "/sync/peers",
    "/ui/api/status",
    "/ui/api/activity",
    "/ui/api/activity?wing=hidden",
    "/ui/api/search?q=kiln",
    "/ui/api/search?q=zanzi&complete=1",
    "/ui/api/drawers",
    "/ui/api/drawers?wing=hidden",
    "/ui/api/conversations",
    "/ui/api/log",
    "/ui/api/why?path=kiln.md",
    "/ui/api/lessons",
    "/ui/api/brief",
    "/ui/api/projects",
    "/ui/api/entities",
    "/ui/api/facts?entity=Ada",
    "/ui/api/tasks",
    "/ui/api/recalled",
    "/ui/api/doctor",
    "/ui/api/secrets",
    "/statusz",
];

/// Fills a wing with a little of everything, and returns what has ids.
fn stock(world: &World, wing: &str, word: &str) -> Value {
    let mut owner = world.server();
    let mut add = |room: &str, text: String| {
        let note = json!({"wing": wing, "room": room, "content": text, "source_file": format!("{wing}.txt")});
        owner.call("add_drawer", note)["drawer_id"].take()
    };
    let drawer = add(
        "plans",
        format!("We decided that Ada and Bo fire the kiln in {word}, with Ada leading Bo."),
    );
    add(
        &format!("{word}_room"),
        format!("Always use {word} glaze. Ada told Bo. password = {word}9f8e7d6c5b4a"),
    );
    for day in ["first", "second", "third"] {
        add(
            "plans",
            format!(
                "Marisol and Thaddeus came on the {day} day, and Marisol and Thaddeus stayed in {word}."
            ),
        );
    }
    let line = transcript_line(
        word,
        wing.len() as u32,
        "user",
        "2026-03-01T09:00:00Z",
        &format!("The kiln of {word} is hot."),
    );
    let mut edit: Value = serde_json::from_str(&transcript_line(
        word,
        100 + wing.len() as u32,
        "assistant",
        "2026-03-01T09:01:00Z",
        "",
    ))
    .unwrap();
    let input = json!({"file_path": Path::new(BILLING).join("kiln.md"), "content": format!("Fired in {word}.")});
    edit["message"]["content"] =
        json!([{"type": "tool_use", "id": word, "name": "Write", "input": input}]);
    world.write(format!("{wing}/chat.jsonl"), format!("{line}{edit}\n"));
    world.ok(&["mine", wing, "--wing", wing]);
    owner.call(
        "diary_write",
        json!({"agent_name": "scribe", "wing": wing, "entry": format!("Kiln day in {word}.")}),
    );
    owner.call("kg_add", json!({"subject": "Ada", "predicate": "visits", "object": word, "source_drawer_id": drawer}));
    let ends = json!({"source_wing": "open", "source_room": "plans", "target_wing": wing, "target_room": format!("{word}_room"), "label": word});
    let tunnel = owner.call("create_tunnel", ends)["id"].take();
    let task = json!({
        "project": wing, "from_agent": word, "to_agent": "*", "goal": format!("Sweep the kiln of {word}"),
        "branch": "main", "base_commit": "abcdef1", "done": "Clean",
    });
    let task = owner.call("task_create", task)["task"].take();
    let patch = owner.call(
        "patch_submit",
        json!({"content": word, "from_agent": word, "stream": format!("project/{wing}")}),
    );
    let conversations = world.json(&["list", "--wing", wing]);
    assert!(conversations["drawers"].as_array().unwrap().len() >= 5 && tunnel.is_string());
    json!({"drawer": drawer, "tunnel": tunnel, "event": task["id"], "task": task["correlation_id"], "artifact": patch["artifact"]["id"]})
}

fn readings(own: &Value) -> Vec<(&'static str, Value)> {
    let plain = [
        "status",
        "list_wings",
        "list_rooms",
        "get_taxonomy",
        "get_aaak_spec",
        "reconnect",
        "kg_timeline",
        "kg_stats",
        "find_tunnels",
        "graph_stats",
        "mesh_peers",
        "list_tunnels",
        "list_hallways",
        "list_drawers",
        "event_list",
        "core:brief",
        "core:tasks",
        "core:log",
        "core:review",
    ];
    let mut calls = Vec::from_iter(plain.map(|tool| (tool, json!({}))));
    for tool in [
        "list_rooms",
        "list_tunnels",
        "list_hallways",
        "list_drawers",
        "core:brief",
        "core:tasks",
        "core:log",
    ] {
        calls.push((tool, json!({"wing": "hidden"})));
    }
    for (tool, query) in ["search", "core:search"]
        .into_iter()
        .flat_map(|tool| ["kiln", "Ada", "zanzibat"].map(|query| (tool, query)))
    {
        calls.extend([
            (tool, json!({"query": query})),
            (tool, json!({"query": query, "wing": "hidden"})),
        ]);
    }
    calls.extend([
        ("kg_query", json!({"entity": "Ada"})),
        ("kg_query", json!({"entity": "zanzib"})),
        ("core:facts", json!({"entity": "Ada"})),
        ("core:log", json!({"file": "kiln.md"})),
        ("core:why", json!({"file": "kiln.md"})),
        ("traverse", json!({"start_room": "plans"})),
        ("traverse", json!({"start_room": "room"})),
        ("follow_tunnels", json!({"wing": "open", "room": "plans"})),
        (
            "check_duplicate",
            json!({"content": "We decided that Ada and Bo fire the kiln", "threshold": 0.1}),
        ),
        ("get_drawer", json!({"drawer_id": own["drawer"]})),
        ("get_drawers", json!({"drawer_ids": [own["drawer"]]})),
        ("core:read", json!({"id": own["drawer"]})),
        ("diary_read", json!({"agent_name": "scribe"})),
        ("event_wait", json!({"timeout_ms": 0})),
        ("artifact_get", json!({"artifact_id": own["artifact"]})),
    ]);
    calls
}

/// Without the figures that depend on how rare a word is in the whole palace, or on the clock.
fn steady(value: Value) -> Value {
    let drifts = |key: &str| {
        [
            "score",
            "similarity",
            "distance",
            "strength",
            "uptime",
            "created_at",
            "last_activated",
            "access_count",
        ]
        .iter()
        .any(|part| key.contains(part))
    };
    match value {
        Value::Object(map) => map
            .into_iter()
            .filter(|(key, _)| !drifts(key))
            .map(|(key, value)| (key, steady(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(steady).collect(),
        Value::String(text) if text.starts_with(['{', '[']) => {
            serde_json::from_str(&text).map_or(text.into(), steady)
        }
        other => other,
    }
}

fn everything_seen(member: &Member<'_>, own: &Value) -> Vec<(String, Value)> {
    let tools = readings(own)
        .into_iter()
        .map(|(tool, given)| (format!("{tool} {given}"), member.attempt(tool, given)));
    let routes = ROUTES.map(|path| (path.to_owned(), member.send("GET", path, "").json()));
    tools
        .chain(routes)
        .map(|(asked, answer)| (asked, steady(answer)))
        .collect()
}

#[test]
fn another_wing_changes_no_answer_that_a_limited_token_gets() {
    for (before, after) in seen_before_and_after_hiding(World::without_model()) {
        assert_eq!(before, after);
    }
}

/// Vectors are centred on the whole palace's mean, so another wing may change the order of weak matches.
#[test]
fn nothing_of_another_wing_is_found_by_meaning() {
    let seen = seen_before_and_after_hiding(World::new());
    assert!(
        seen.iter()
            .any(|(_, (asked, answer))| asked.contains("zanzibat")
                && answer.to_string().contains("lisbon"))
    );
}

/// Fails if the hidden wing's word is shown.
fn seen_before_and_after_hiding(world: World) -> Vec<((String, Value), (String, Value))> {
    let own = stock(&world, "open", "lisbon");
    let secret = token(&world, "guest", &["--wing", "open"]);
    let hub = Hub::serve(&world, &[]);
    let whole = token(&world, "lead", &[]);
    let guest = Member {
        hub: &hub,
        secret: &secret,
    };
    let settle = || world.ok(&["repair"]);
    settle();
    let before = everything_seen(&guest, &own);
    stock(&world, "hidden", HIDDEN_WORD);
    settle();

    let after = everything_seen(&guest, &own);
    for seen in &after {
        assert!(
            !seen.1.to_string().to_lowercase().contains(HIDDEN_WORD),
            "{seen:?}"
        );
    }
    let showing = |seen: &[(String, Value)], word| {
        seen.iter()
            .filter(|(_, answer)| answer.to_string().contains(word))
            .count()
    };
    assert!(showing(&before, "lisbon") > 20);
    assert!(
        showing(
            &everything_seen(
                &Member {
                    hub: &hub,
                    secret: &whole
                },
                &own
            ),
            HIDDEN_WORD
        ) > 30
    );
    before.into_iter().zip(after).collect()
}

fn trespasses(own: &Value, other: &Value) -> Vec<(&'static str, Value)> {
    let fact = json!({"subject": "Ada", "predicate": "visits", "object": HIDDEN_WORD});
    let event = |stream: &str, more: (&str, &Value)| json!({"type": "note", "stream": stream, "room": "r", "from_agent": "x", more.0: more.1});
    vec![
        ("get_drawer", json!({"drawer_id": other["drawer"]})),
        ("get_drawers", json!({"drawer_ids": [other["drawer"]]})),
        ("core:read", json!({"id": other["drawer"]})),
        ("artifact_get", json!({"artifact_id": other["artifact"]})),
        (
            "add_drawer",
            json!({"wing": "hidden", "room": "plans", "content": "x"}),
        ),
        (
            "add_drawer",
            json!({"wing": "open", "room": "plans", "content": "x", "replaces": [other["drawer"]]}),
        ),
        ("core:remember", json!({"wing": "hidden", "text": "x"})),
        (
            "checkpoint",
            json!({"items": [{"wing": "hidden", "room": "plans", "content": "x"}]}),
        ),
        ("diary_write", json!({"agent_name": "scribe", "entry": "x"})),
        (
            "update_drawer",
            json!({"drawer_id": other["drawer"], "content": "x"}),
        ),
        (
            "update_drawer",
            json!({"drawer_id": other["drawer"], "wing": "open"}),
        ),
        (
            "update_drawer",
            json!({"drawer_id": own["drawer"], "wing": "hidden"}),
        ),
        ("delete_drawer", json!({"drawer_id": other["drawer"]})),
        ("delete_drawers", json!({"drawer_ids": [other["drawer"]]})),
        ("core:forget", json!({"ids": [other["drawer"]]})),
        (
            "delete_by_source",
            json!({"source_file": "hidden.txt", "dry_run": false}),
        ),
        ("mine", json!({"source": other["folder"]})),
        ("sync", json!({"wing": "hidden", "apply": true})),
        (
            "kg_add",
            json!({"subject": "a", "predicate": "b", "object": "c", "source_drawer_id": other["drawer"]}),
        ),
        ("kg_invalidate", fact),
        (
            "core:record_fact",
            json!({"subject": "Ada", "predicate": "visits", "object": HIDDEN_WORD, "ended": true}),
        ),
        (
            "kg_supersede",
            json!({"subject": "Ada", "predicate": "visits", "old_object": HIDDEN_WORD, "new_object": "lisbon"}),
        ),
        (
            "create_tunnel",
            json!({"source_wing": "open", "source_room": "plans", "target_wing": "hidden", "target_room": "plans"}),
        ),
        ("delete_tunnel", json!({"tunnel_id": other["tunnel"]})),
        ("delete_hallway", json!({"hallway_id": other["hallway"]})),
        (
            "event_append",
            event("project/hidden", ("body", &json!("x"))),
        ),
        (
            "event_append",
            event("project/open", ("correlation_id", &other["task"])),
        ),
        (
            "event_append",
            event(
                "project/open",
                ("artifact_ids", &json!([other["artifact"]])),
            ),
        ),
        (
            "event_ack",
            json!({"event_id": other["event"], "from_agent": "x"}),
        ),
        (
            "core:tasks",
            json!({"action": "claim", "id": other["task"], "agent": "x"}),
        ),
        (
            "patch_submit",
            json!({"content": "x", "from_agent": "x", "stream": "project/hidden"}),
        ),
        (
            "task_create",
            json!({
                "project": "hidden", "from_agent": "x", "to_agent": "*", "goal": "x", "branch": "b", "base_commit": "abcdef1", "done": "x",
            }),
        ),
        ("hook_settings", json!({"silent_save": false})),
        ("memories_filed_away", json!({})),
    ]
}

#[test]
fn a_limited_token_changes_nothing_outside_its_wings() {
    let world = World::new();
    let own = stock(&world, "open", "lisbon");
    let mut other = stock(&world, "hidden", HIDDEN_WORD);
    other["folder"] = json!(world.home.join("hidden"));
    other["hallway"] = world
        .server()
        .call("list_hallways", json!({"wing": "hidden"}))["hallways"][0]["id"]
        .take();
    let secret = token(&world, "guest", &["--wing", "open"]);
    let hub = Hub::serve(&world, &["--allow-folder", "hidden"]);
    let guest = Member {
        hub: &hub,
        secret: &secret,
    };
    let before = world.ok(&["export"]);

    for (tool, arguments) in trespasses(&own, &other) {
        let is_named = arguments.to_string().contains(HIDDEN_WORD);
        let reply = guest.attempt(tool, arguments.clone());
        assert!(
            reply["result"].is_object(),
            "the call itself is faulty: {tool} {reply}"
        );
        assert!(
            is_named || !reply.to_string().contains(HIDDEN_WORD),
            "{tool}: {reply}"
        );
        assert_eq!(world.ok(&["export"]), before, "{tool} {arguments}: {reply}");
    }
    let id = &other["drawer"];
    for (route, body) in [
        (
            "add",
            json!({"wing": "hidden", "room": "plans", "text": "x"}),
        ),
        ("edit", json!({"id": id, "text": "x"})),
        ("replace", json!({"id": id})),
        ("replace", json!({"id": own["drawer"], "by": id})),
        (
            "wings",
            json!({"wing": "hidden", "name": "mine", "confirm": true}),
        ),
        ("saving", json!({"wing": "hidden", "saves": false})),
        ("forget", json!({"ids": [id], "confirm": true})),
        ("forget", json!({"wing": "hidden", "confirm": true})),
        ("forget", json!({"text": "kiln", "confirm": true})),
    ] {
        let reply = guest.send("POST", &format!("/ui/api/{route}"), &body.to_string());
        assert!(
            !reply.text.contains(HIDDEN_WORD) && reply.status != 400 && reply.status < 500,
            "{route}: {reply:?}"
        );
        assert_eq!(world.ok(&["export"]), before, "{route} {body}");
    }
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    for path in [
        format!("/ui/api/drawer?id={}", text(id)),
        format!("/ui/api/source?at={}", text(id)),
        format!("/ui/api/exchanges?at={}", text(id)),
        format!("/sync/artifact?id={}", text(&other["artifact"])),
        "/sync/ops?origin=any".to_owned(),
    ] {
        assert!(
            matches!(guest.send("GET", &path, "").status, 403 | 404),
            "{path}"
        );
    }

    // A tool that is added later must be tried here too.
    let tried = readings(&own)
        .into_iter()
        .chain(trespasses(&own, &other))
        .map(|(tool, _)| tool.to_owned());
    let tried = BTreeSet::from_iter(tried.chain(["artifact_put".to_owned()]));
    for (path, prefix) in [("/mcp", ""), ("/mcp?tools=core", "core:")] {
        let listed = guest
            .send(
                "POST",
                path,
                r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#,
            )
            .json();
        for name in strings(&listed["result"]["tools"], "name") {
            assert!(
                tried.contains(&name.replace("mempalace_", prefix)),
                "{name}"
            );
        }
    }
}

#[test]
fn writes_within_the_limit_work_and_are_recorded() {
    let world = World::without_model();
    let secret = token(&world, "guest", &["--wing", "open"]);
    let hub = Hub::serve(&world, &[]);
    let guest = Member {
        hub: &hub,
        secret: &secret,
    };
    let id = guest.call(
        "add_drawer",
        json!({"wing": "open", "room": "r", "content": "One", "added_by": "lead"}),
    )["drawer_id"]
        .take();
    guest.call("update_drawer", json!({"drawer_id": id, "content": "Two"}));
    let metadata = world.server().call("get_drawer", json!({"drawer_id": id}))["metadata"].take();
    assert_eq!(
        [&metadata["written_by"], &metadata["edited_by"]],
        ["guest"; 2]
    );

    guest.call(
        "kg_add",
        json!({"subject": "Ada", "predicate": "likes", "object": "tea"}),
    );
    assert_eq!(guest.call("kg_query", json!({"entity": "Ada"}))["count"], 1);
    let artifact = guest.call(
        "artifact_put",
        json!({"kind": "log", "content": "x", "created_by": "a"}),
    )["artifact"]["id"]
        .take();
    let event = json!({"type": "note", "stream": "project/open", "room": "r", "from_agent": "a", "artifact_ids": [artifact],
        "metadata": {"written_by": "lead"}});
    assert_eq!(
        guest.call("event_append", event)["event"]["metadata"]["written_by"],
        "guest"
    );
    guest.call("delete_drawer", json!({"drawer_id": id}));

    let log = world.json(&["token", "log", "guest"])["writes"].take();
    assert_eq!(
        (
            log.as_array().unwrap().len(),
            &log[0]["action"],
            &log[0]["id"]
        ),
        (6, &json!("delete_drawer"), &id),
        "{log}"
    );
}

#[test]
fn a_read_only_token_is_offered_no_way_to_write() {
    let world = World::without_model();
    world.server().add("The kiln is hot.");
    let secret = token(&world, "reader", &["--read-only"]);
    let hub = Hub::serve(&world, &[]);
    let reader = Member {
        hub: &hub,
        secret: &secret,
    };
    assert_eq!(
        strings(
            &reader.call("search", json!({"query": "kiln"}))["results"],
            "text"
        ),
        ["The kiln is hot."]
    );
    assert!(
        !reader
            .send(
                "POST",
                "/mcp",
                r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#
            )
            .text
            .contains("add_drawer\"")
    );
    let refusal = reader.attempt(
        "add_drawer",
        json!({"wing": "w", "room": "r", "content": "x"}),
    );
    assert_eq!(refusal["error"]["message"], "the token reader is read-only");
    assert_eq!(
        reader
            .send(
                "POST",
                "/ui/api/add",
                r#"{"wing":"w","room":"r","text":"x"}"#
            )
            .status,
        403
    );
    assert_eq!(world.texts().len(), 1);
}

#[test]
fn revoking_ends_requests_and_streams_and_reopens_nothing() {
    let world = World::without_model();
    let mut hub = Hub::serve(&world, &[]);
    assert_eq!(hub.ping(&[]), 200);
    hub.token = None;
    let secret = token(&world, "ada", &[]);
    let header = [("Authorization", &*format!("Bearer {secret}"))];
    assert_eq!(
        [
            hub.ping(&[]),
            hub.ping(&header),
            hub.ping(&[("Authorization", "Bearer mpt_guess")])
        ],
        [401, 200, 401]
    );
    let mut stream = hub
        .open("GET", "/logstream/stream", &header, "")
        .into_body()
        .into_reader();

    world.ok(&["token", "revoke", "ada"]);
    crate::coordination::append(&world, "--from-agent a");
    let mut streamed = String::new();
    stream.read_to_string(&mut streamed).unwrap();
    assert_eq!(
        (hub.ping(&[]), hub.ping(&header), &*streamed),
        (401, 401, "")
    );

    let listed = world.json(&["token", "list"]);
    assert!(listed["tokens"][0]["revoked_at"].is_string() && !listed.to_string().contains(&secret));
    assert_eq!(world.run(&["token", "revoke", "bo"]).code, 1);
}
