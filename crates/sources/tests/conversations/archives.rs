//! Which archives are entered, and their limits.

use std::fs;

use sources::{Found, Mode, ReadError, ReadOptions, Skip};

use crate::support::{Scratch, options, read, read_with, sample, zip, zip_folder};

#[test]
fn only_an_export_is_entered_unasked() {
    let scratch = Scratch::new();
    let source = zip([("src/main.c", "int main;"), ("conversations.json", "[1]")]);
    for (name, mode) in [("source.zip", Mode::Auto), ("app.jar", Mode::Auto), ("app.jar", Mode::Conversations)] {
        assert_eq!(read(&scratch.write(name, &source), mode).skips(), [Skip::Archive]);
    }
    let named = read_with(
        &scratch.write("source.zip", &source),
        &ReadOptions { named_by_user: true, ..options(Mode::Auto) },
        None,
    );
    assert!(matches!(&named.found[1], Found::Document(document) if document.member.as_deref() == Some("src/main.c")));

    let slack = scratch.write("workspace.zip", zip_folder(&sample("cases/slack-export/input")));
    let reading = read(&slack, Mode::Auto);
    assert_eq!(reading.lines()[2], "Bo Sample: The spare printer is in the cupboard behind goods-in.");
    assert_eq!(reading.skips(), [Skip::AccountData, Skip::AccountData]);
    assert_eq!(read(&slack, Mode::Projects).skips(), [Skip::Archive]);
}

#[test]
fn a_bad_member_fails_alone() {
    let (scratch, export) = (Scratch::new(), fs::read(sample("formats/chatgpt_export.json")).unwrap());
    let members = [("conversations-000.json", &export[..900]), ("conversations-001.json", &export)];
    let reading = read(&scratch.write("export.zip", zip(members)), Mode::Auto);
    assert!(matches!(&reading.found[0], Found::Failed { member, .. } if member == "conversations-000.json"));
    assert_eq!(reading.lines().len(), 6);
}

#[test]
fn a_broken_download_is_reported() {
    let (scratch, archive) = (Scratch::new(), zip_folder(&sample("formats")));
    let path = scratch.write("export.zip", &archive[..archive.len() / 2]);
    assert!(matches!(read(&path, Mode::Conversations).result, Err(ReadError::Archive(_))));
}

#[test]
fn nesting_stops_at_two_levels() {
    let scratch = Scratch::new();
    let inner =
        zip([("deep.zip", zip([("a.txt", "unseen")])), ("pi.jsonl", fs::read(sample("formats/pi.jsonl")).unwrap())]);
    let reading = read(&scratch.write("outer.zip", zip([("inner.zip", inner)])), Mode::Conversations);
    assert_eq!(
        reading.found[0],
        Found::Skipped { member: Some("inner.zip/deep.zip".to_owned()), reason: Skip::Archive }
    );
    assert_eq!(reading.conversations()[0].host, "Pi");
}

#[test]
fn unpacking_stops_at_the_limit() {
    let scratch = Scratch::new();
    let inner = zip([("a.jsonl", vec![b'x'; 8 << 20])]);
    let bomb = zip((0..40).map(|number| (format!("{number}.zip"), &inner)));
    let reading = read(&scratch.write("bomb.zip", bomb), Mode::Conversations);
    assert!(matches!(reading.result, Err(ReadError::ArchiveTooLarge(limit)) if limit == 256 << 20));
}
