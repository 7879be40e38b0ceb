//! Both programs in use: importing again.

use model::Job;
use serde_json::json;
use store::locks::{Access, PalaceLockRequest};

use super::old::{self, Chroma};
use crate::world::{World, strings};

#[test]
fn what_was_removed_or_changed_here_stays_so_and_what_is_new_there_arrives() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.11.0");
    let chroma = Chroma::of(&world);
    for id in ["deleted here", "edited here", "edited there", "moved there"] {
        chroma.upsert(id, &old::note(&format!("First: {id}")));
    }
    world.ok(&["migrate"]);
    let mut server = world.server();
    server.call("delete_drawer", json!({"drawer_id": "deleted here"}));
    server.call(
        "update_drawer",
        json!({"drawer_id": "edited here", "content": "Ours"}),
    );
    server.call("delete_tunnel", json!({"tunnel_id": "52c8c3086c334150"}));
    server.call(
        "kg_invalidate",
        json!({"subject": "Oskar", "predicate": "lives_in", "object": "Porto", "ended": "2026-03-01"}),
    );
    // A running server could import the changes below before the command does.
    drop(server);
    let count = old::drawers(&world);
    assert!(world.ok(&["migrate"]).contains("Nothing new to import."));

    for id in ["deleted here", "edited here", "edited there", "added there"] {
        chroma.upsert(id, &old::note(&format!("Second: {id}")));
    }
    chroma.upsert("moved there", &json!({"room": "loft"}));
    let graph =
        rusqlite::Connection::open(world.home.join(".mempalace/knowledge_graph.sqlite3")).unwrap();
    graph
        .execute_batch(
            "UPDATE triples SET valid_to = '2026-06-01' WHERE object IN ('porto', 'propane')",
        )
        .unwrap();
    let said = world.run(&["status"]).err;
    assert!(
        said.contains("Imported 1 drawer, 3 later edits from"),
        "{said}"
    );
    assert_eq!(world.json(&["migrate"])["drawers"], 0);

    assert_eq!(old::drawers(&world), count + 1);
    let mut server = world.server();
    server.refusal("get_drawer", json!({"drawer_id": "deleted here"}));
    let mut get = |id: &str| server.call("get_drawer", json!({"drawer_id": id}));
    assert_eq!(get("edited here")["content"], "Ours");
    assert_eq!(get("edited there")["content"], "Second: edited there");
    assert_eq!(get("moved there")["room"], "loft");
    assert!(
        !server
            .call("list_tunnels", json!({}))
            .to_string()
            .contains("52c8c3086c334150")
    );
    let timeline = server.call("kg_timeline", json!({}))["timeline"].clone();
    let end = |object: &str| {
        timeline
            .as_array()
            .unwrap()
            .iter()
            .find(|fact| fact["object"] == object)
            .unwrap()["valid_to"]
            .clone()
    };
    assert_eq!([end("Porto"), end("propane")], ["2026-03-01", "2026-06-01"]);
    assert_eq!(
        strings(&server.call("event_list", json!({}))["events"], "id").len(),
        3
    );
}

#[test]
fn a_transcript_that_the_python_program_mined_afresh_loses_nothing() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.4.1");
    let id = "drawer_chats_general_eb7ce0c89c9846959b83aefd";
    world.ok(&["migrate"]);
    Chroma::of(&world).upsert(id, &json!({"chroma:document": "> Which varnish?\nSpirit."}));
    world.ok(&["migrate"]);
    world.ok(&["migrate"]);
    let texts = world.texts();
    for text in [
        "> How long do I clamp?\nOvernight.",
        "> Which varnish?\nSpirit.",
    ] {
        assert_eq!(
            texts.iter().filter(|found| *found == text).count(),
            1,
            "{text}"
        );
    }
}

#[test]
fn it_works_while_the_python_program_holds_the_lock_and_says_so() {
    let world = old::unpack(World::without_model().on_sqlite(), "3.4.1");
    let lock_folder = &world.home.join(".mempalace/locks");
    let request = PalaceLockRequest {
        lock_folder,
        palace: &world.palace,
        command: "python -m mempalace.mcp_server",
        timeout: std::time::Duration::ZERO,
    };
    let _held = request
        .acquire(Access::Exclusive, &Job::unattended())
        .unwrap();
    let output = world.run(&["migrate"]);
    assert!(
        output.code == 0
            && output
                .err
                .contains("(python -m mempalace.mcp_server). The import does not need it")
    );
    assert_eq!(old::drawers(&world), 8);
}

#[test]
fn what_has_been_forgotten_is_kept_out_of_all_that_is_imported() {
    for is_imported_first in [false, true] {
        let world = old::home("3.11.0").on_sqlite();
        let prompt = "> My code is <private>tulip-seven</private>.\nNoted.";
        Chroma::of(&world).upsert(
            "prompt",
            &json!({"chroma:document": prompt, "ingest_mode": "convos", "source_file": "/a"}),
        );
        let old_files = [
            world.palace.join("chroma.sqlite3"),
            world.palace.join("logstream.sqlite3"),
            world.home.join(".mempalace/knowledge_graph.sqlite3"),
        ];
        let hidden = old_files
            .iter()
            .filter(|_| !is_imported_first)
            .map(|path| (path, path.with_extension("aside")));
        hidden
            .clone()
            .for_each(|(path, aside)| std::fs::rename(path, aside).unwrap());
        world.server().add("A note, so that there is a palace.");
        for text in ["Marisa", "Leixões", "kiln_log"] {
            world.ok(&["forget", "--text", text, "--yes"]);
        }
        hidden.for_each(|(path, aside)| std::fs::rename(aside, path).unwrap());
        world.ok(&["migrate"]);
        world.ok(&["migrate"]);
        assert_eq!(old::drawers(&world), 27);
        assert!(
            world
                .texts()
                .iter()
                .any(|text| text.contains("[forgotten] loaded the kiln"))
        );
        let read = |name| std::fs::read(world.palace.join(name)).unwrap_or_default();
        let ours =
            String::from_utf8_lossy(&["palace.sqlite3", "palace.sqlite3-wal"].map(read).concat())
                .to_lowercase();
        assert_eq!(
            ["marisa", "leixões", "kiln_log", "tulip-seven"]
                .into_iter()
                .find(|text| ours.contains(text)),
            None
        );
    }
}

#[test]
fn a_forgotten_source_stays_out_when_the_python_program_mines_more_of_it() {
    let world = old::home("3.11.0").on_sqlite();
    let mined = |id: &str, path: &str, text: &str| {
        Chroma::of(&world).upsert(
            id,
            &json!({"chroma:document": text, "ingest_mode": "convos", "source_file": path}),
        );
    };
    mined("first", "/chats/clinic.jsonl", "The scan is on Thursday.");
    world.ok(&["forget", "--source", "/chats/clinic.jsonl", "--yes"]);
    mined("second", "/chats/clinic.jsonl", "The scan showed a shadow.");
    mined(
        "third",
        "/chats/office.jsonl",
        "The scan of the lease is filed.",
    );

    world.ok(&["migrate"]);

    let scans: Vec<_> = world
        .texts()
        .into_iter()
        .filter(|text| text.starts_with("The scan"))
        .collect();
    assert_eq!(scans, ["The scan of the lease is filed."]);
}
