use model::Job;
use store::schema::Treatment;
use store::sql::{first, pair};

use super::{Target, sql};
use crate::engine::Settings;
use crate::maintenance::Maintainer;
use crate::notes::Note;
use crate::palace::Palace;

fn palace() -> (Palace, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let palace = Palace::new(Settings::isolated(
        folder.path().join("palace"),
        folder.path().join("no models"),
    ));
    palace
        .notes()
        .add(&Note {
            wing: "notes",
            room: "general",
            text: "Of quillon.",
            ..Note::default()
        })
        .unwrap();
    (palace, folder)
}

fn forget(palace: &Palace) {
    palace
        .forget()
        .apply(&Target::Text("quillon".into()), &Job::unattended())
        .unwrap();
}

fn is_in_the_file(palace: &Palace) -> bool {
    palace
        .engine()
        .store
        .close_if_idle_for(std::time::Duration::ZERO);
    std::fs::read(palace.engine().store.path())
        .unwrap()
        .windows(7)
        .any(|bytes| bytes.eq_ignore_ascii_case(b"quillon"))
}

#[test]
fn every_text_column_of_every_table_is_swept_but_those_of_our_own_words() {
    let (palace, _folder) = palace();
    let tx = palace.engine().store.begin().unwrap();
    tx.execute(
        "CREATE TABLE of_a_later_format (a TEXT, b INTEGER, c, PRIMARY KEY (a, b)) WITHOUT ROWID",
        [],
    )
    .unwrap();
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    let mut filled = Vec::new();
    for table in tx.query_all(sql, [], first::<String>).unwrap() {
        let sql = "SELECT name, type IN ('TEXT', '') FROM pragma_table_info(?1)";
        let columns: Vec<(String, bool)> = tx.query_all(sql, [&table], pair).unwrap();
        let texts = columns
            .iter()
            .filter(|(_, is_text)| *is_text)
            .map(|(name, _)| name.as_str());
        let texts = Vec::from_iter(texts.filter(|name| {
            !["drawers.text", "drawers.metadata"].contains(&&*format!("{table}.{name}"))
        }));
        if !texts.is_empty() {
            if tx
                .count(&format!("SELECT count(*) FROM {table}"), [])
                .unwrap()
                == 0
            {
                tx.execute(
                    &format!(
                        "INSERT INTO {table} VALUES ({})",
                        vec!["1"; columns.len()].join(", ")
                    ),
                    [],
                )
                .unwrap();
            }
            let changes = Vec::from_iter(
                texts
                    .iter()
                    .map(|name| format!("\"{name}\" = 'sheet QUILLON'")),
            );
            tx.execute(&format!("UPDATE {table} SET {}", changes.join(", ")), [])
                .unwrap();
            filled.extend(texts.iter().map(|name| (table.clone(), name.to_string())));
        }
    }
    tx.commit().unwrap();
    let strings = super::Target::Text("quillon".into()).strings().unwrap();
    sql::forget_strings(&palace.engine().store, &strings.unwrap()).unwrap();
    sql::sweep(
        &palace.engine().store,
        &palace.engine().redactor().unwrap(),
        None,
        true,
        &Job::unattended(),
    )
    .unwrap();

    let snapshot = palace.engine().store.snapshot().unwrap();
    assert!(filled.len() > 100);
    for (table, column) in filled {
        let left = snapshot.count(
            &format!("SELECT count(*) FROM {table} WHERE \"{column}\" LIKE '%quillon%'"),
            [],
        );
        assert!(
            left.unwrap() == 0 || Treatment::of(&table, &column) == Some(Treatment::Generated),
            "{table}.{column}"
        );
    }
}

#[test]
fn text_that_passed_an_older_gate_is_swept_again() {
    let (palace, folder) = palace();
    let older = palace.engine().redactor().unwrap();
    forget(&Palace::new(Settings::isolated(
        folder.path().join("palace"),
        folder.path().into(),
    )));
    let tx = palace.engine().store.begin().unwrap();
    tx.execute(
        "INSERT INTO entities (key, name) VALUES ('late', ?1)",
        [older.text("Quillon")],
    )
    .unwrap();
    tx.commit().unwrap();
    drop(older);
    assert!(is_in_the_file(&palace));
    Maintainer::default()
        .step(palace.engine(), &Job::unattended())
        .unwrap();
    assert!(!is_in_the_file(&palace) && !palace.forget().is_unfinished().unwrap());
}

#[test]
fn the_record_works_in_a_palace_with_another_key() {
    let [(first, _a), (second, _b)] = [palace(), palace()];
    forget(&first);
    second
        .forget()
        .apply(&Target::Text("something else".into()), &Job::unattended())
        .unwrap();
    let records = first.forget().forgotten().unwrap();
    assert!(
        records[0].key != second.forget().forgotten().unwrap()[0].key && is_in_the_file(&second)
    );
    assert_eq!(
        [1, 2].map(|_| second.forget().adopt(&records, &Job::unattended()).unwrap()),
        [1, 0]
    );
    assert!(!is_in_the_file(&second));
    assert_eq!(
        second
            .engine()
            .redactor()
            .unwrap()
            .text("QUILLON or something else"),
        "[forgotten] or [forgotten]"
    );
}

#[test]
fn rooms_that_come_to_have_one_name_are_merged() {
    let (palace, _folder) = palace();
    for wing in ["Quillon", "quillon"] {
        palace
            .notes()
            .add(&Note {
                wing,
                room: "general",
                text: "The same.",
                ..Note::default()
            })
            .unwrap();
    }
    forget(&palace);
    assert_eq!(
        Vec::from_iter(
            palace
                .status()
                .unwrap()
                .rooms
                .iter()
                .map(|room| room.drawers)
        ),
        [2, 1]
    );
    palace.engine().store.snapshot().unwrap().verify().unwrap();
    assert!(!is_in_the_file(&palace));
}
