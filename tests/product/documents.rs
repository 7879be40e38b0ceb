//! `mine` on documents: what it reports of pages that it cannot read, and what it reads again.

use std::path::Path;

use serde_json::json;

use crate::world::{World, strings};

fn sample(name: &str) -> Vec<u8> {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/sources/tests/files/samples");
    std::fs::read(samples.join(name)).unwrap()
}

/// A PDF of a page of text and a page that is a picture. It has no cross-references.
const HALF_SCANNED: &str = "%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 2/Kids[3 0 R 4 0 R]/MediaBox[0 0 99 99]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/Contents 5 0 R>> endobj
4 0 obj <</Type/Page/Parent 2 0 R/Contents 6 0 R>> endobj
5 0 obj <</Length 37>> stream
BT /F 9 Tf 9 9 Td (Rent is due) Tj ET
endstream endobj
6 0 obj <</Length 52>> stream
99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID z EI 
endstream endobj
trailer <</Root 1 0 R>>";

/// Mines `scans` where no `tesseract` can be found, and returns what is printed.
fn mine_without_tesseract(world: &World, flags: &[&str]) -> String {
    let arguments = [&["mine", "scans", "--no-embed"], flags].concat();
    let mut command = world.command(crate::world::CLI, &arguments);
    let output = command
        .env("PATH", world.home.join("nowhere"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_page_that_is_left_out_is_named_with_what_to_install() {
    let world = World::without_model();
    world.write("scans/lease.pdf", HALF_SCANNED);
    let summary = mine_without_tesseract(&world, &["--dry-run"]);
    assert!(
        summary.contains("lease.pdf: page 2: scanned.") && summary.contains("install tesseract"),
        "{summary}"
    );
    let report: serde_json::Value =
        serde_json::from_str(&mine_without_tesseract(&world, &["--json"])).unwrap();
    assert_eq!(
        strings(&report["files"]["incomplete"], "left_out"),
        ["page 2: scanned"]
    );
    assert_eq!(world.texts(), ["Rent is due"]);
}

mod recognition {
    use super::*;

    #[test]
    #[ignore = "needs tesseract"]
    fn scans_are_read_once_it_is_installed_and_stay_when_it_is_gone() {
        let world = World::without_model();
        for name in ["notice.pdf", "notice.png"] {
            let path = world.write(format!("scans/{name}"), sample(name));
            make_old(&path);
        }
        assert!(mine_without_tesseract(&world, &[]).contains("install tesseract"));
        assert_eq!(world.texts(), [""; 0]);

        let mine = || world.json(&["mine", "scans", "--no-embed"]);
        assert_eq!(mine()["files"]["filed"], 2);
        // The two are one text, so either may stand for both.
        let hit = &world.json(&["search", "sluice key"])["results"][0];
        let citations = ["notice.pdf, page 1, recognised", "notice.png, recognised"];
        assert!(citations.iter().any(|it| hit["citation"] == *it), "{hit}");
        assert_eq!(mine()["files"]["unchanged"], 2);

        assert!(!mine_without_tesseract(&world, &[]).contains("install tesseract"));
        assert_eq!(
            world.texts(),
            ["The sluice key hangs behind the green door."; 2]
        );
    }
}

/// Dates a file a day back, and waits until the time of that change is no longer taken for a write
/// in progress.
fn make_old(path: &Path) {
    let yesterday = std::time::SystemTime::now() - std::time::Duration::from_secs(86_400);
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_modified(yesterday).unwrap();
    while store::disk::settled_fingerprint(path, &path.metadata().unwrap()).is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

#[test]
fn a_new_reader_replaces_garbled_text_but_undoes_no_edit_or_deletion() {
    let subjects = [
        "herons",
        "salaries",
        "sluices",
        "quarrels",
        "ferries",
        "passwords",
    ];
    let paragraph = |subject: &str| {
        let sentences = (0..9).map(|n| {
            format!(
                "Remark {n} on {subject} was minuted as item {}.",
                n * 37 + subject.len()
            )
        });
        Vec::from_iter(sentences).join("\n")
    };
    let right = subjects.map(paragraph).join("\n\n");
    let world = World::without_model().on_sqlite();
    let path = world.write(
        "minutes/march.txt",
        right
            .replace("minuted", "m inu ted")
            .replace("Remark", "R emar k"),
    );
    world.ok(&["mine", "minutes", "--no-embed"]);
    let mut server = world.server();
    let drawers = server.call("list_drawers", json!({}))["drawers"].clone();
    let ids = strings(&drawers, "drawer_id");
    assert_eq!(ids.len(), subjects.len());
    for id in ids {
        let text = server.call("get_drawer", json!({"drawer_id": id}))["content"].to_string();
        if text.contains("salaries") || text.contains("passwords") {
            server.call("delete_drawer", json!({"drawer_id": id}));
        } else if text.contains("quarrels") {
            server.call(
                "update_drawer",
                json!({"drawer_id": id, "content": "All agreed."}),
            );
        }
    }
    drop(server);

    // The same file now gives other text, as it does to a newer reader.
    std::fs::write(&path, &right).unwrap();
    make_old(&path);
    let database = rusqlite::Connection::open(world.palace.join("palace.sqlite3")).unwrap();
    database
        .execute("UPDATE files SET recipe = '1:older'", [])
        .unwrap();
    drop(database);
    let mut expected = ["herons", "sluices", "ferries"].map(paragraph).to_vec();
    expected.push("All agreed.".into());
    expected.sort();
    world.ok(&["mine", "minutes", "--no-embed"]);
    assert_eq!(world.texts(), expected);

    std::fs::write(&path, right + "\n\n" + &paragraph("anchors")).unwrap();
    world.ok(&["mine", "minutes", "--no-embed"]);
    expected.push(paragraph("anchors"));
    expected.sort();
    assert_eq!(world.texts(), expected);
}

#[test]
fn a_mine_names_the_file_whose_encoding_it_had_to_guess() {
    let world = World::without_model();
    world.write("notes/clean.md", "Café.");
    world.write("notes/marked.md", b"\xFF\xFEa\0b\0");
    world.write("notes/stray.md", b"Caf\xC3\xA9.\n\nIt\x92s open.\n");
    let told = world.run(&["mine", "notes", "--dry-run"]);
    let told = told.out + &told.err;
    assert!(
        told.contains("Line 3 of") && told.contains("stray.md is not UTF-8"),
        "{told}"
    );
    let guessed = world.json(&["mine", "notes"])["files"]["guessed_encodings"].take();
    assert_eq!(guessed.as_array().unwrap().len(), 1, "{guessed}");
    assert_eq!(guessed[0]["line"], 3);
}
