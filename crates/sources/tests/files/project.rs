use std::path::Path;
use std::process::Command;

use sources::{
    ProjectFile, Room, conversation_room, repository_of, survey, wing_name, write_project_file,
};

use crate::Folder;

fn load(yaml: &str) -> Result<ProjectFile, String> {
    ProjectFile::load(&Folder::with(&[("mempalace.yaml", yaml)]).root).map(Option::unwrap)
}

fn room(name: &str, keywords: &[&str]) -> Room {
    Room {
        name: name.into(),
        description: String::new(),
        keywords: keywords.iter().map(|&word| word.into()).collect(),
    }
}

fn git(folder: &Path, author: &str, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .current_dir(folder);
    let output = git
        .args([
            "-c",
            &format!("user.name={author}"),
            "-c",
            "user.email=a@example.org",
        ])
        .args(arguments)
        .output();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn the_project_file_is_read_as_people_write_it() {
    let yaml = "\u{FEFF}wing: 2026\r\nrooms:\r\n- name: 007\r\n  keywords: [no, 1.10, docs]\r\n- kiln\r\n\
        - name: glaze\r\n  keywords: celadon, tenmoku\r\n  description:\r\nexclude_patterns: '*.bak'\r\n";
    let expected = ProjectFile {
        wing: Some("2026".into()),
        rooms: vec![
            room("007", &["no", "1.10", "docs"]),
            room("kiln", &[]),
            room("glaze", &["celadon", "tenmoku"]),
        ],
        exclude_patterns: vec!["*.bak".into()],
        opts_out: false,
        notices: Vec::new(),
    };
    assert_eq!(load(yaml), Ok(expected));
    for empty in [
        "",
        "# nothing yet\n",
        "---\n",
        "wing:\nrooms:\nexclude_patterns: []",
    ] {
        assert_eq!(load(empty), Ok(ProjectFile::default()), "{empty}");
    }
    assert_eq!(
        ProjectFile::load(&Folder::of("sub/mempalace.yaml").root),
        Ok(None)
    );
}

#[test]
fn mistakes_name_the_file_and_the_line() {
    for yaml in [
        "wing: a\nexclude_patterns: [*.js]",
        "wing: a\nwing: b",
        "rooms:\n- keywords: [a]",
        "rooms: []\nwing: [a, b]",
        "exclude_patterns:\n- !keep.md",
    ] {
        let message = load(yaml).unwrap_err();
        assert!(
            message.contains("mempalace.yaml") && message.contains("line 2"),
            "{message}"
        );
    }
}

#[test]
fn unused_files_and_keys_are_noticed() {
    let folder = Folder::with(&[
        ("mempalace.yml", "wing: a\nexclude: [b]"),
        ("mempal.yaml", "wing: b"),
    ]);
    let file = ProjectFile::load(&folder.root).unwrap().unwrap();
    assert_eq!(file.wing.as_deref(), Some("a"));
    assert!(
        matches!(&file.notices[..], [other, key] if other.contains("mempal.yaml") && key.contains("`exclude`"))
    );
}

#[test]
fn rooms_go_by_folder_then_name_then_whole_words() {
    let rooms = vec![
        room("family", &["son", "school run"]),
        room("Docs", &["notes", "会议"]),
        room("general", &[]),
    ];
    let file = ProjectFile {
        rooms,
        ..ProjectFile::default()
    };
    for (path, text, expected) in [
        ("meeting-notes/family/a.md", "my son", "Docs"),
        ("src/family_trip.md", "notes", "family"),
        ("a.md", "Notes on my sons and the school run", "family"),
        ("a.md", "notes, son", "family"),
        ("a.md", "今天的会议很短", "Docs"),
        ("a.md", "in general, in general: notes", "Docs"),
        ("docsify/a.md", "JSON for a person's song", "general"),
    ] {
        assert_eq!(
            file.room_for(Path::new(path), text),
            expected,
            "{path} {text}"
        );
    }
    assert_eq!(
        conversation_room(["The roadmap has two deadlines", "and one bug."]),
        "planning"
    );
    assert_eq!(
        conversation_room(["A rapid digit, the latest prefix, a special planet"]),
        "general"
    );
}

#[test]
fn wings_are_named_for_folders() {
    for (folder, wing) in [
        ("Kiln Log", "kiln_log"),
        ("-home-ines-app", "home_ines_app"),
        ("Cafe\u{301}", "café"),
        ("--", "project"),
    ] {
        assert_eq!(wing_name(folder), wing);
    }
}

#[test]
fn writing_the_project_file_never_changes_what_it_says() {
    let rooms = vec![Room {
        description: "a: #b".into(),
        ..room("no", &["2026", "a b", "日本語"])
    }];
    let folder = Folder::of("");
    assert_eq!(
        write_project_file(&folder.root, "1.0", &rooms),
        Ok((folder.root.join("mempalace.yaml"), true))
    );
    let file = ProjectFile::load(&folder.root).unwrap().unwrap();
    assert_eq!((file.wing.as_deref(), &file.rooms), (Some("1.0"), &rooms));
    assert!(
        !write_project_file(&folder.root, "other", &[room("other", &[])])
            .unwrap()
            .1
    );

    let folder = Folder::with(&[("mempal.yml", "# mine\nwing: kept")]);
    assert!(write_project_file(&folder.root, "other", &rooms).unwrap().1);
    assert!(
        folder
            .read("mempal.yml")
            .starts_with("# mine\nwing: kept\nrooms:\n")
    );
    for yaml in ["wing: [", "{wing: kept}"] {
        let folder = Folder::with(&[("mempalace.yaml", yaml)]);
        assert!(write_project_file(&folder.root, "other", &rooms).is_err());
        assert_eq!(folder.read("mempalace.yaml"), yaml);
    }
}

#[test]
fn work_trees_and_clones_share_a_repositorys_identity() {
    let folder = Folder::of("main/src/a.rs");
    let main = folder.root.join("main");
    let linked = folder.root.join("linked");
    assert_eq!(repository_of(&main), None);
    git(&main, "Ines", &["init"]);
    let repository = repository_of(&main.join("src/gone/b.rs")).unwrap();
    assert_eq!((&repository.root, repository.remote()), (&main, None));

    git(&main, "Ines", &["commit", "--allow-empty", "-m", "one"]);
    git(&main, "Ines", &["worktree", "add", "../linked"]);
    git(
        &main,
        "Ines",
        &["remote", "add", "origin", "git@example.org:a/b.git"],
    );
    let other = repository_of(&linked).unwrap();
    assert_eq!((&other.root, &other.work_tree), (&main, &linked));
    assert_eq!(
        (&other.git_folder, other.birth()),
        (&repository.git_folder, repository.birth())
    );
    assert_eq!(
        other.remote(),
        Some(sources::Remote::Hosted("example.org/a/b".into()))
    );

    git(&folder.root, "Ines", &["clone", "main", "clone"]);
    let clone = repository_of(&folder.root.join("clone")).unwrap();
    assert_eq!(clone.remote(), Some(sources::Remote::Folder(main)));
    assert_ne!(clone.birth(), repository.birth());

    let spaced = folder.root.join("main two");
    let url = url::Url::from_file_path(&spaced).unwrap();
    git(
        &clone.root,
        "Ines",
        &["remote", "set-url", "origin", url.as_str()],
    );
    assert_eq!(clone.remote(), Some(sources::Remote::Folder(spaced)));
}

#[test]
fn a_survey_proposes_rooms_and_names_from_what_would_be_mined() {
    let notes = "Marisa said yes. Then Marisa asked why. Thanks, Marisa. The team said so. The team said no. The end.\n\
        We are building Lantern. Lantern v2 is late, and Lantern is small. Lisbon, Lisbon and Lisbon.";
    let folder = Folder::with(&[
        ("tides/.gitignore", "secret/"),
        ("tides/secret/a.md", ""),
        ("tides/Docs/notes.md", notes),
        ("tides/Kiln Log/tests/a.rs", ""),
        (
            "tides/Kiln Log/misc/package.json",
            r#"{"name": "@yard/kiln-ui"}"#,
        ),
        (
            "tides/Cargo.toml",
            "[[bin]]\nname = \"no\"\n[package]\nname = \"tide-table\"",
        ),
    ]);
    let root = folder.root.join("tides");
    git(&root, "Ines", &["init"]);
    for author in ["Oskar Lind", "dependabot[bot]", "Ines Abbot", "Oskar Lind"] {
        git(&root, author, &["commit", "--allow-empty", "-m", "work"]);
    }
    let found = survey(&root).unwrap();
    let names: Vec<_> = found.rooms.iter().map(|room| room.name.as_str()).collect();
    assert_eq!(names, ["documentation", "kiln_log", "testing", "general"]);
    assert_eq!(found.rooms[0].keywords, ["documentation", "docs"]);
    assert_eq!(found.people, ["Oskar Lind", "Ines Abbot", "Marisa"]);
    assert_eq!(
        found.projects,
        ["tide-table", "kiln-ui", "tides", "Lantern"]
    );

    let flat =
        survey(&Folder::of("meeting-1.md standup_2.md budget.md three.md thread.md").root).unwrap();
    assert_eq!(
        flat.rooms
            .iter()
            .map(|room| room.name.as_str())
            .collect::<Vec<_>>(),
        ["meetings", "general"]
    );
}
