//! A scratch home with repositories, transcripts and palaces in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use model::{Filter, Job, ids};
use palace::mine::MineRequest;
use palace::search::Query;
use palace::transfer::Selection;
use palace::{Palace, Settings};
use serde_json::{Value, json};
use store::backend::Address;
use store::disk;

pub struct Scene {
    _folder: tempfile::TempDir,
    pub home: PathBuf,
    pub palace: Palace,
}

impl Scene {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = disk::resolve(folder.path()).join("ines");
        fs::create_dir(&home).unwrap();
        Self {
            palace: open(&home, "palace"),
            _folder: folder,
            home,
        }
    }

    /// Opens another machine's palace.
    pub fn other(&self, name: &str) -> Palace {
        open(&self.home, name)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        let to = self.home.join(to);
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::rename(self.home.join(from), to).unwrap();
    }

    pub fn git(&self, folder: &str, arguments: &str) {
        let output = Command::new("git")
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", &self.home)
            .args(["-c", "user.name=Ines", "-c", "user.email=ines@example.org"])
            .args(arguments.split(' '))
            .current_dir(self.home.join(folder))
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
    }

    /// Makes a repository with one committed file, `notes.md`.
    pub fn repository(&self, folder: &str, remote: Option<&str>, text: &str) {
        self.write(&format!("{folder}/notes.md"), text);
        self.git(folder, "init");
        self.git(folder, "add .");
        self.git(folder, "commit -m first");
        if let Some(remote) = remote {
            self.git(folder, &format!("remote add origin {remote}"));
        }
    }

    pub fn mine(&self, path: &str) {
        mine(&self.palace, &self.home.join(path), None);
    }

    /// Appends a Claude Code record to `chats/SESSION.jsonl`.
    pub fn record(&self, session: &str, folder: &str, role: &str, content: Value) {
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        let number = NUMBER.fetch_add(1, Ordering::Relaxed);
        let line = json!({
            "type": role,
            "uuid": format!("00000000-0000-4000-8000-{number:012}"),
            "sessionId": session,
            "timestamp": "2026-03-01T09:00:00Z",
            "cwd": self.home.join(folder),
            "gitBranch": "main",
            "message": {"role": role, "content": content},
        });
        let path = format!("chats/{session}.jsonl");
        let before = fs::read_to_string(self.home.join(&path)).unwrap_or_default();
        self.write(&path, &format!("{before}{line}\n"));
    }

    pub fn say(&self, session: &str, folder: &str, text: &str) {
        self.record(session, folder, "user", text.into());
    }

    /// Records that the agent called a tool, and what that printed.
    pub fn run(&self, session: &str, folder: &str, tool: &str, input: Value, output: &str) {
        let id = format!("toolu_{}", ids::digest([input.to_string().as_str()]));
        let call = json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]);
        self.record(session, folder, "assistant", call);
        let result = json!([{"type": "tool_result", "tool_use_id": id, "content": output}]);
        self.record(session, folder, "user", result);
    }

    pub fn wing_of(&self, text: &str) -> String {
        let wings = &wings(&self.palace)[text];
        assert_eq!(wings.len(), 1, "{text} is in {wings:?}");
        wings[0].clone()
    }
}

fn open(home: &Path, name: &str) -> Palace {
    let folder = home.with_file_name(name);
    let is_on_postgres = std::env::var("MEMPALACE_TEST_BACKEND").as_deref() == Ok("pgvector");
    let postgres = is_on_postgres.then(|| {
        let namespace = format!("test_{}", &ids::digest([&*folder.to_string_lossy()])[..16]);
        let dsn = std::env::var("MEMPALACE_TEST_POSTGRES").unwrap();
        Address::new(&dsn, Some(&namespace), None).unwrap()
    });
    Palace::new(Settings {
        postgres,
        home: Some(home.to_owned()),
        ..Settings::isolated(folder, home.join("no models"))
    })
}

pub fn mine(palace: &Palace, path: &Path, wing: Option<&str>) {
    let request = MineRequest {
        embed: false,
        wing: wing.map(str::to_owned),
        ..MineRequest::new(path)
    };
    palace.miner().mine(&request, &Job::unattended()).unwrap();
}

/// Returns the wing of each drawer, by its text.
pub fn wings(palace: &Palace) -> BTreeMap<String, Vec<String>> {
    let mut wings = BTreeMap::<_, Vec<_>>::new();
    for drawer in palace
        .browser()
        .list(&Filter::default(), 1000, 0)
        .unwrap()
        .items
    {
        let text = drawer.text.trim().to_owned();
        wings.entry(text).or_default().push(drawer.wing.clone());
    }
    wings
}

pub fn wing_names(palace: &Palace) -> BTreeSet<String> {
    wings(palace).into_values().flatten().collect()
}

/// Searches from a folder. Returns each hit's text, path and other checkout.
pub fn search(palace: &Palace, from: &Path, words: &str) -> Vec<(String, String, Option<String>)> {
    let query = Query {
        directory: Some(from.to_owned()),
        ..Query::new(words, 50)
    };
    let hits = palace.search().find(&query).unwrap().hits;
    Vec::from_iter(hits.iter().map(|hit| {
        let source = hit.drawer.source.clone().unwrap();
        (
            hit.text().trim().to_owned(),
            source.path,
            source.other_checkout,
        )
    }))
}

pub fn export(palace: &Palace) -> String {
    let mut bytes = Vec::new();
    let job = Job::unattended();
    let transfer = palace.transfer();
    transfer
        .export(&Selection::default(), &mut bytes, "memory".as_ref(), &job)
        .unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn import(palace: &Palace, export: &str) {
    let job = Job::unattended();
    let transfer = palace.transfer();
    let report = transfer
        .import(export.as_bytes(), "memory".as_ref(), None, false, &job)
        .unwrap();
    assert!(report.faults.is_empty(), "{report:?}");
}

/// Returns a paragraph that is long enough to be a section of its own.
pub fn paragraph(name: &str) -> String {
    format!("{name}:{}", " and so on".repeat(70))
}
