//! Making the small palace that is kept for the newest format, with a row in every table.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::kept;
use crate::forget::Target;
use crate::recall::{Capture, Cited, Occasion, Reason, Session};
use crate::store::FILE_NAME;
use crate::store::format::STEPS;
use crate::transfer::tests::{add, edit, export, mine_file, paragraph, transcript};
use crate::{
    Codes, DiaryEntry, EventStatus, Job, Lexicon, LexiconSettings, NewArtifact, NewFact, NewTask, NewToken, Note,
    Palace, Settings, TunnelEnd,
};

#[test]
#[ignore = "it rewrites tests/formats, and needs the model in the cache"]
fn remake_the_sample_of_the_newest_format() {
    let home = tempfile::tempdir().unwrap();
    let (home, job) = (home.path(), &Job::unattended());
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let palace = Palace::new(Settings::isolated(home.join("palace"), cache.join("mempalace/models")));
    bring_from_python(&palace, home);
    mine(&palace, home);
    write(&palace);
    coordinate(&palace);
    derive(&palace);

    // Work in hand: a drawer without its vector, a vector without its drawer, and a forget that was killed.
    palace.finish_embedding(job).unwrap();
    mine_file(&palace, &home.join("farm/plan.md"), "Sow the barley in June.");
    palace.store.forget_strings(&["a string that is nowhere".into()]).unwrap();
    let (folder, database) = (kept(STEPS.len()), palace.store.path());
    palace.store.close_if_idle_for(std::time::Duration::ZERO);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(FILE_NAME), fs::read(database).unwrap()).unwrap();
    fs::write(folder.join("export.jsonl"), export(&palace)).unwrap();
}

fn bring_from_python(palace: &Palace, home: &Path) {
    fs::create_dir(&palace.settings.folder).unwrap();
    let old = rusqlite::Connection::open(palace.settings.folder.join("sqlite_exact.sqlite3")).unwrap();
    old.execute_batch(
        "CREATE TABLE collections (id INTEGER PRIMARY KEY, name); INSERT INTO collections VALUES (1, 'mempalace_drawers');
         CREATE TABLE documents (collection_id, id, document, metadata_json, embedding)",
    )
    .unwrap();
    let metadata = json!({
        "wing": "sessions", "room": "general", "source_file": home.join("chats/one.jsonl"), "chunk_index": 0,
        "ingest_mode": "convos", "filed_at": "2025-06-01T09:00:00",
    });
    let sql =
        "INSERT INTO documents VALUES (1, 'drawer_sessions_general_0', 'Words that have expired since.', ?1, x'')";
    old.execute(sql, [metadata.to_string()]).unwrap();
    drop(old);
    palace.migrate(false, &Job::unattended()).unwrap();
}

fn mine(palace: &Palace, home: &Path) {
    mine_file(palace, &home.join("farm/plan.md"), "# Plan\n\nSow the barley in May.");
    mine_file(palace, &home.join("chats/one.jsonl"), &transcript("one", 0..2));
    let fork = home.join("fork.jsonl");
    fs::write(&fork, transcript("fork", [0, 12].into_iter())).unwrap();
    let session = Session { host: "claude-code", recorder: "Claude Code", id: "fork", transcript: Some(&fork) };
    palace
        .capture(&Capture {
            session,
            transcript: Some(&fork),
            directory: None,
            early: None,
            admits: &|_| Ok(true),
            outbox: None,
        })
        .unwrap();
    let cited = Cited { id: add(palace, "Never deploy on a Friday."), reason: Reason::Rule, strength: Some(0.5) };
    palace.claim_injection(&session, Occasion::Start, &[cited], 9).unwrap();
    palace.note_compaction(&session).unwrap();
    palace.rename_wing("sessions", "talks", &Job::unattended()).unwrap();
}

fn write(palace: &Palace) {
    let job = &Job::unattended();
    let id = add(palace, "The pump is in the barn.");
    edit(palace, &id, "The pump is in the yard.");
    edit(palace, &id, "The pump is by the gate.");
    for text in ["Deleted, and added again.", "Deleted."] {
        palace.delete(&[&add(palace, text)]).unwrap();
    }
    let replaces = &[&*add(palace, "Deleted, and added again.")];
    let text = &["één", "две"].map(paragraph).join("\n\n");
    palace
        .add(&Note { wing: "home", room: "long", text, source: Some("a letter"), added_by: "ines", replaces })
        .unwrap();
    palace
        .write_diary(&DiaryEntry { agent: "bo", text: "The password was hunter2.", topic: "keys", wing: None })
        .unwrap();
    palace.forget(&Target::Text("hunter2".into()), job).unwrap();
    palace.forget(&Target::Drawers(vec![add(palace, "Forgotten whole.")]), job).unwrap();
    let (subject, predicate, object, valid_from) = ("Ada", "works at", "Initech", Some("2019-03-01"));
    palace
        .add_fact(&NewFact { subject, predicate, object, valid_from, source_drawer: Some(&id), ..NewFact::default() })
        .unwrap();
    palace.create_tunnel(TunnelEnd::new("farm", "general"), TunnelEnd::new("home", "notes"), "seasons").unwrap();
}

fn coordinate(palace: &Palace) {
    palace
        .create_token(&NewToken { name: "bo", secret: "a secret", wings: &["home".into()], ..NewToken::default() })
        .unwrap();
    add(&palace.for_bearer("a secret").unwrap().unwrap(), "Written with a token.");
    let task =
        NewTask { project: "farm", from_agent: "lead", to_agent: "*", goal: "Mow the hay", ..NewTask::default() };
    palace.move_task(palace.create_task(&task).unwrap().id(), "bo", EventStatus::Claimed, "").unwrap();
    palace
        .put_artifact(NewArtifact {
            kind: "patch",
            content: "diff a b\n",
            created_by: "lead",
            ..NewArtifact::default()
        })
        .unwrap();
}

fn derive(palace: &Palace) {
    palace.label_drawers(&Lexicon::new(LexiconSettings::default()), &Job::unattended()).unwrap();
    palace.store.delete_hallway("farm", ["Marisol", "Thaddeus"]).unwrap();
    palace.compress(&Codes::new(Vec::new(), &[]), Some("home"), false, &Job::unattended()).unwrap();
}
