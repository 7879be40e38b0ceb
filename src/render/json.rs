//! The shapes of `--json`. Scripts depend on them: keys may be added, and none may go or change its
//! meaning.

use std::ops::Range;

use model::ids::short_id;
use model::{Drawer, Masked, Period, RoomCount, Source};
use palace::Status;
use palace::mine::MineReport;
use palace::search::{Answer, Hit};
use serde_json::{Map, Value, json};
use sources::Place;

use super::{citation, whose};
use crate::time;

/// Rounds a number to this many decimal places.
pub fn rounded(number: f32, places: i32) -> f64 {
    (f64::from(number) * 10f64.powi(places)).round() / 10f64.powi(places)
}

/// Adds the keys of `more` to `object`.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

/// Renders a drawer's source.
pub fn source(source: &Source) -> Value {
    json!({
        "path": source.path,
        "relative": source.relative,
        "host": source.host,
        "title": source.title,
        "branch": source.branch,
        "directory": source.directory,
        "missing": source.missing,
        "other_checkout": source.other_checkout,
    })
}

/// Renders a drawer with its text.
pub fn drawer(drawer: &Drawer) -> Value {
    merged(about_drawer(drawer), json!({"text": drawer.text}))
}

/// Renders a drawer with a null for its text, which may be long.
pub fn about_drawer(drawer: &Drawer) -> Value {
    let about = json!({
        "id": drawer.id,
        "short_id": short_id(&drawer.id),
        "kind": drawer.kind.name(),
        "wing": drawer.wing,
        "room": drawer.room,
        "text": null,
        "speaker": drawer.speaker,
        "said_at": time::zoned(drawer.said_at),
        "filed_at": time::zoned(drawer.filed_at),
        "source": drawer.source.as_ref().map(source),
        "position": drawer.position,
        "place": place(&drawer.place),
        "heading": drawer.heading,
        "citation": citation(drawer),
        "replaced_by": drawer.replaced_by,
    });
    merged(about, whose::json(drawer, &(0..drawer.text.len())))
}

/// Renders the drawers as an array.
pub fn drawers(drawers: &[Masked<Drawer>]) -> Value {
    drawers.iter().map(|each| drawer(each)).collect()
}

/// Renders where a section is in its file, with 3.11.0's names for lines.
pub fn place(place: &Place) -> Value {
    match place {
        Place::Lines { first, last } => json!({"line_start": first, "line_end": last}),
        Place::Page(number) => json!({"page": number}),
        Place::Recognised(Some(page)) => json!({"page": page, "recognised": true}),
        Place::Recognised(None) => json!({"recognised": true}),
        Place::Slide(number) => json!({"slide": number}),
        Place::Sheet(name) => json!({"sheet": name}),
        Place::Cell(number) => json!({"cell": number}),
        Place::Chapter(number) => json!({"chapter": number}),
        Place::Unknown => Value::Null,
    }
}

/// Renders what each stage added to a hit's score.
pub fn stages(hit: &Hit) -> Value {
    hit.stages
        .named()
        .map(|(name, score)| (name, rounded(score, 4)))
        .collect()
}

/// Renders a drawer with a part of its text.
fn passage(drawer: &Drawer, part: &Range<usize>) -> Value {
    let text = &drawer.text[part.clone()];
    let shown = json!({"text": text, "is_whole_drawer": text == drawer.text});
    merged(
        merged(about_drawer(drawer), shown),
        whose::json(drawer, part),
    )
}

fn hit(hit: &Hit, explain: bool) -> Value {
    let partner = hit.partner.as_deref();
    let found = json!({
        "partner": partner.map(|partner| passage(partner, &hit.partner_passage)),
        "similarity": hit.similarity.map(|similarity| rounded(similarity, 3)),
        "exact": hit.is_exact,
        "earlier_than": hit.earlier_than,
        "also_in": hit.repeats.iter().map(|repeat| json!({"id": repeat.id, "wing": repeat.wing, "path": repeat.source_path()})).collect::<Value>(),
    });
    let explained = if explain {
        json!({"score": rounded(hit.score, 4), "stages": stages(hit)})
    } else {
        Value::Null
    };
    merged(merged(passage(&hit.drawer, &hit.passage), found), explained)
}

/// Renders a search's answer. `explain` adds each hit's score and stages.
pub fn answer(query: &str, answer: &Answer, explain: bool) -> Value {
    let period = |(words, period): &(String, Period)| json!({"words": words, "since": period.since.map(time::zoned), "before": period.before.map(time::zoned)});
    json!({
        "query": query,
        "results": answer.hits.iter().map(|each| hit(each, explain)).collect::<Value>(),
        "weak": answer.is_weak,
        "confidence": rounded(answer.confidence, 3),
        "unknown_words": answer.unknown_words,
        "corrections": answer.corrections.iter().cloned().collect::<Value>(),
        "periods": answer.periods.iter().map(period).collect::<Value>(),
        "partial": answer.is_partial,
        "words_only": answer.words_only,
        "waiting_for_vectors": answer.waiting_for_vectors,
    })
}

/// Maps each wing to its rooms, and each room to its count of drawers.
pub fn taxonomy(status: &Status) -> Map<String, Value> {
    let rooms = |rooms: &[RoomCount]| {
        rooms
            .iter()
            .map(|room| (room.room.clone(), room.drawers))
            .collect()
    };
    status
        .wings()
        .map(|(wing, own)| (wing.to_owned(), rooms(own)))
        .collect()
}

/// Renders what the palace holds, and the state of its vectors.
pub fn status(status: &Status) -> Value {
    json!({
        "drawers": status.drawers(),
        "wings": taxonomy(status),
        "model": status.model,
        "vectors": status.vectors,
        "waiting_for_vectors": status.waiting_for_vectors,
        "next_model": status.next_model.as_ref().map(|(name, waiting)| json!({"name": name, "waiting": waiting})),
    })
}

/// Renders the files that a mine could not read, each with its error.
pub fn failures(report: &MineReport) -> Vec<Value> {
    report
        .failed
        .iter()
        .map(|(path, cause)| json!({"path": path.to_string_lossy(), "error": cause}))
        .collect()
}

/// Renders a mine's report.
pub fn mine(report: &MineReport, dry_run: bool) -> Value {
    let incomplete = report
        .incomplete
        .iter()
        .map(|(path, omitted)| json!({"path": path.to_string_lossy(), "left_out": omitted}));
    let guessed = report.guessed_encodings.iter().map(|(path, guess)| {
        json!({"path": path.to_string_lossy(), "encoding": guess.encoding, "line": guess.line})
    });
    json!({
        "path": report.plan.path.to_string_lossy(),
        "dry_run": dry_run,
        "interrupted": report.interrupted,
        "files": {
            "filed": report.filed,
            "unchanged": report.unchanged,
            "skipped": report.skipped,
            "failed": failures(report),
            "incomplete": Vec::from_iter(incomplete),
            "guessed_encodings": Vec::from_iter(guessed),
            "not_reached": report.not_reached,
            "missing": report.missing,
        },
        "skipped_in_archives": report.skipped_members,
        "conversations": report.conversations,
    "commits": report.commits,
        "bad_lines": report.bad_lines,
        "payloads": report.payloads,
        "secrets": report.secrets,
        "drawers": {"added": report.drawers_added, "present": report.drawers_present, "removed": report.drawers_removed},
        "wings": report.wings,
        "rooms": report.rooms,
        "embedded": report.embedded,
        "waiting_for_vectors": report.waiting_for_vectors,
        "words_only": report.words_only,
        "suggests_multilingual": report.suggests_multilingual,
        "suggests_tesseract": report.suggests_tesseract,
    })
}
