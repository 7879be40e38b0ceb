//! The palace graph: rooms, tunnels, hallways and closets.

use std::collections::BTreeMap;

use palace::links::Relabel;
use serde_json::{Value, json};

use crate::world::{MCP, Server, World, strings};

#[track_caller]
fn file(server: &mut Server, wing: &str, room: &str, content: &str) -> String {
    let added = server.call(
        "add_drawer",
        json!({"wing": wing, "room": room, "content": content}),
    );
    added["drawer_id"].as_str().unwrap().to_owned()
}

/// A text, different for each number, that names each of `names` twice.
fn naming(names: &[&str], number: usize) -> String {
    format!(
        "{0} came to meeting {number}, and {0} stayed.",
        names.join(" and ")
    )
}

fn link(
    server: &mut Server,
    [source_wing, source_room]: [&str; 2],
    [target_wing, target_room]: [&str; 2],
) -> Value {
    let ends = json!({"source_wing": source_wing, "source_room": source_room, "target_wing": target_wing, "target_room": target_room});
    server.call("create_tunnel", ends)
}

/// Each hallway's wing and entities, with its count.
fn hallways(server: &mut Server) -> BTreeMap<[String; 3], u64> {
    let listed = server.call("list_hallways", json!({"limit": 500}));
    let key = |hallway: &Value| {
        ["wing", "entity_a", "entity_b"].map(|key| hallway[key].as_str().unwrap().to_owned())
    };
    listed["hallways"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| (key(row), row["co_occurrence_count"].as_u64().unwrap()))
        .collect()
}

#[test]
fn rooms_are_read_from_current_data_and_a_wing_matches_however_it_is_spelt() {
    let world = World::without_model();
    let mut reader = world.server();
    let mut writer = world.server();
    file(
        &mut writer,
        "My-Wing",
        "auth",
        "The server checks each header.",
    );
    assert_eq!(reader.call("find_tunnels", json!({})), json!([]));

    let id = file(
        &mut writer,
        "web",
        "auth",
        "My daughter chose the password.",
    );
    file(&mut writer, "web", "styles", "Buttons are teal.");
    for wing in ["My-Wing", "my_wing"] {
        let shared = reader.call("find_tunnels", json!({"wing_a": wing}));
        assert_eq!(
            json!([shared[0]["wings"], shared[0]["halls"]]),
            json!([["My-Wing", "web"], ["family", "technical"]])
        );
    }
    assert_eq!(
        strings(
            &reader.call("traverse", json!({"start_room": "styles"})),
            "room"
        ),
        ["styles", "auth"]
    );

    writer.call(
        "update_drawer",
        json!({"drawer_id": id, "content": "Tokens expire."}),
    );
    assert_eq!(
        reader.call("find_tunnels", json!({}))[0]["halls"],
        json!(["general", "technical"])
    );
    writer.call("delete_drawer", json!({"drawer_id": id}));
    assert_eq!(
        strings(
            &reader.call("traverse", json!({"start_room": "styles"})),
            "room"
        ),
        ["styles"]
    );
}

#[test]
fn hallways_agree_with_a_plain_count_after_any_changes_with_or_without_write_access() {
    const NAMES: [&str; 5] = ["Amara", "Bogdan", "Chiara", "Dmitri", "Elif"];
    let world = World::without_model();
    let mut server = world.server();
    let mut read_only = Server::start(world.command(MCP, &["--read-only"]));
    let mut random = fastrand::Rng::with_seed(7);
    let mut drawers = Vec::<(String, &str, Vec<&str>)>::new();
    for step in 0..120 {
        let wing = ["east", "west"][random.usize(..2)];
        let names = Vec::from_iter(NAMES.into_iter().filter(|_| random.bool()));
        let text = naming(&names, step);
        let at = random.usize(..drawers.len().max(1));
        match random.usize(..6) {
            0 if !drawers.is_empty() => {
                drop(server.call("delete_drawer", json!({"drawer_id": drawers.remove(at).0})))
            }
            1 if !drawers.is_empty() => {
                server.call(
                    "update_drawer",
                    json!({"drawer_id": drawers[at].0, "content": text}),
                );
                drawers[at].2 = names;
            }
            2 if !drawers.is_empty() => {
                server.call(
                    "update_drawer",
                    json!({"drawer_id": drawers[at].0, "wing": wing}),
                );
                drawers[at].1 = wing;
            }
            _ => drawers.push((
                file(&mut server, wing, ["a", "b"][step % 2], &text),
                wing,
                names,
            )),
        }
        let mut expected = BTreeMap::new();
        for (_, wing, names) in &drawers {
            for (a, b) in names
                .iter()
                .flat_map(|a| names.iter().map(move |b| (a, b)))
                .filter(|(a, b)| a < b)
            {
                *expected
                    .entry([*wing, a, b].map(str::to_owned))
                    .or_default() += 1;
            }
        }
        expected.retain(|_, count| *count >= 2);
        assert_eq!(
            hallways(if random.usize(..4) == 0 {
                &mut server
            } else {
                &mut read_only
            }),
            expected,
            "step {step}"
        );
    }
    assert!(hallways(&mut server).len() > 5);
}

#[test]
fn hallways_follow_mining_and_the_users_names_and_a_deleted_one_waits_for_a_rebuild() {
    let world = World::without_model();
    let mine = |number: usize, text: String| {
        world.write(format!("farm/{number}.md"), text);
        world.ok(&["mine", "farm", "--no-embed"]);
    };
    (0..3).for_each(|number| {
        mine(
            number,
            naming(&["Marisol", "Thaddeus"], number) + " So did ines.",
        )
    });
    let mut server = world.server();
    assert_eq!(Vec::from_iter(hallways(&mut server).into_values()), [3]);
    mine(2, "Nobody came.".into());
    assert!(
        world
            .ok(&["hallways"])
            .contains("Marisol ↔ Thaddeus (together in 2 drawers: general)  [farm]")
    );

    let id = server.call("list_hallways", json!({}))["hallways"][0]["id"].clone();
    assert_eq!(
        server.call("delete_hallway", json!({"hallway_id": id}))["deleted"],
        true
    );
    world.write(
        ".mempalace/known_entities.json",
        r#"{"people": {"Ines": "INE"}}"#,
    );
    world.run(&["repair"]);
    assert_eq!(
        strings(&world.json(&["hallways"])["hallways"], "entity_a"),
        ["Ines", "Ines"]
    );
    world.write("before.jsonl", world.ok(&["export"]));
    assert_eq!(world.json(&["hallways", "--rebuild"])["total"], 3);
    world.ok(&["import", "before.jsonl", "--no-embed"]);
    assert_eq!(world.json(&["hallways"])["total"], 3);
    let again = server.call("delete_hallway", json!({"hallway_id": id}));
    assert_eq!(again["deleted"], true);
    assert_eq!(world.json(&["hallways"])["total"], 2);
    assert_eq!(
        world
            .with("MEMPALACE_KG_HALLWAY_MIN_COUNT", "3")
            .json(&["hallways"])["total"],
        0
    );
}

#[test]
fn wings_that_share_topics_or_entities_are_linked_for_as_long_as_they_do() {
    let world = World::without_model();
    world.write(
        ".mempalace/known_entities.json",
        r#"{"topics_by_wing": {"api": ["Billing", "x"], "web": ["billing"]}}"#,
    );
    let mut server = world.server();
    let mut last = String::new();
    for (wing, room, partner) in [("api", "schema", "Oskar"), ("web", "pages", "Teo")] {
        (0..3).for_each(|number| {
            last = file(
                &mut server,
                wing,
                room,
                &naming(&["Marisa", partner], number),
            )
        });
    }
    let tunnels = server.call("list_tunnels", json!({"wing": "web"}));
    assert_eq!(strings(&tunnels, "kind"), ["topic", "entity"]);
    let followed = server.call(
        "follow_tunnels",
        json!({"wing": "web", "room": "entity:Marisa"}),
    );
    assert_eq!(strings(&followed, "connected_wing"), ["api"]);
    assert_eq!(server.call("list_tunnels", json!({}))[1]["access_count"], 1);

    server.call("delete_tunnel", json!({"tunnel_id": tunnels[0]["id"]}));
    server.call("delete_drawer", json!({"drawer_id": last}));
    assert_eq!(server.call("list_tunnels", json!({})), json!([]));

    assert_eq!(world.run(&["tunnels", "propose", "--yes"]).code, 1);
    assert!(
        world
            .ok(&["tunnels", "propose"])
            .contains("api/schema ↔ web/pages  both name Marisa")
    );
    assert_eq!(server.call("list_tunnels", json!({})), json!([]));
    world.ok(&["tunnels", "propose", "--yes"]);
    let followed = server.call("follow_tunnels", json!({"wing": "api", "room": "schema"}));
    assert_eq!(strings(&followed, "connected_room"), ["pages"]);
    assert!(
        world
            .ok(&["tunnels", "propose"])
            .contains("Proposed 0 tunnels")
    );
}

#[test]
fn a_plan_that_names_no_rooms_makes_entity_tunnels_and_reports_what_it_cannot() {
    let world = World::without_model();
    let mut server = world.server();
    for wing in ["api", "web"] {
        file(&mut server, wing, "r", "Some text.");
    }
    let rows = [("Marisa", "web"), ("README.md", "web"), ("Teo", "gone")]
        .map(|(entity, wing)| json!({"entity": entity, "wing_a": "api", "wing_b": wing}));
    world.write(
        world.palace.join("tunnels/proposal.json"),
        json!({"tunnels": rows}).to_string(),
    );
    let output = world.run(&["tunnels", "propose", "--yes"]);
    assert!(
        output.code == 1 && output.err.contains("gone") && output.out.contains("Created 2"),
        "{output:?}"
    );
    assert!(
        world
            .ok(&["tunnels", "prune", "--yes"])
            .contains("an everyday word")
    );
    assert_eq!(
        strings(&server.call("list_tunnels", json!({})), "label"),
        ["shared entity: Marisa"]
    );
}

#[test]
fn pruning_deletes_only_flawed_tunnels_and_only_when_told() {
    let world = World::without_model();
    let mut server = world.server();
    let ids =
        ["a", "my-web", "My Web", "gone"].map(|wing| file(&mut server, wing, "r", "Some text."));
    let tunnels =
        ["my-web", "My Web", "gone"].map(|wing| link(&mut server, ["a", "r"], [wing, "r"]));
    server.call("delete_drawer", json!({"drawer_id": ids[3]}));

    assert!(
        world
            .ok(&["tunnels", "prune"])
            .contains("To delete 2 tunnels")
    );
    assert_eq!(server.call("list_tunnels", json!({})), json!(tunnels));
    world.ok(&["tunnels", "prune", "--yes"]);
    assert_eq!(server.call("list_tunnels", json!({})), json!(tunnels[..1]));
}

#[test]
fn tunnels_follow_a_wing_to_its_new_name_and_a_read_only_server_counts_no_use() {
    let world = World::without_model();
    let mut server = world.server();
    for wing in ["old", "new", "far"] {
        file(&mut server, wing, "r", "Some text.");
    }
    link(&mut server, ["old", "r"], ["far", "r"]);
    link(&mut server, ["old", "r"], ["new", "r"]);
    server.call("follow_tunnels", json!({"wing": "far", "room": "r"}));

    let palace = world.open();
    palace
        .links()
        .relabel_tunnels(Relabel {
            wing: "old",
            room: None,
            new_wing: "new",
            new_room: None,
        })
        .unwrap();
    let mut read_only = Server::start(world.command(MCP, &["--read-only"]));
    assert_eq!(
        strings(
            &read_only.call("follow_tunnels", json!({"wing": "new", "room": "r"})),
            "connected_wing"
        ),
        ["far"]
    );
    let again = link(&mut server, ["far", "r"], ["new", "r"]);
    assert_eq!(
        json!([again["access_count"], again["strength"]]),
        json!([1, 1.05])
    );
    assert_eq!(server.call("list_tunnels", json!({})), json!([again]));
}

#[test]
fn compress_keeps_a_closet_beside_each_drawer_until_it_changes() {
    let world = World::without_model();
    assert_eq!(world.run(&["compress"]).code, 1);
    let mut server = world.server();
    let text = "Marisa was relieved. We decided to keep the tables in UTC.";
    let ids = [("tides", "a"), ("tides", "b"), ("other", "a")]
        .map(|(wing, room)| file(&mut server, wing, room, text));
    world.write("codes.json", r#"{"entities": {"Marisa": "MSA"}}"#);
    let mut read = |id: &str| server.call("get_drawer", json!({"drawer_id": id}));

    assert!(world.ok(&["compress", "--dry-run"]).contains("0:MAR|"));
    assert_eq!(read(&ids[0])["closet"], Value::Null);
    assert!(
        world
            .ok(&["compress", "--wing", "tides", "--config", "codes.json"])
            .ends_with("x compression)\n")
    );
    let drawer = read(&ids[0]);
    let summary = drawer["closet"].as_str().unwrap().lines().last();
    assert_eq!(
        summary,
        Some(
            "0:MSA|marisa_utc_relieved|\"We decided to keep the tables in UTC\"|determ+relief|DECISION"
        )
    );
    assert_eq!(
        (&drawer["content"], &read(&ids[2])["closet"]),
        (&json!(text), &Value::Null)
    );

    assert_eq!(
        server.call(
            "update_drawer",
            json!({"drawer_id": ids[0], "content": "New."})
        )["closets_deleted"],
        1
    );
    assert_eq!(
        server.call("delete_drawer", json!({"drawer_id": ids[0]}))["closets_deleted"],
        0
    );
    assert_eq!(
        server.call("delete_drawer", json!({"drawer_id": ids[1]}))["closets_deleted"],
        1
    );
}
