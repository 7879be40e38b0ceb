//! Output for a person.

use std::ops::Range;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use model::ids::short_id;
use model::{Drawer, Kind, Masked};
use palace::Status;
use palace::mine::MineReport;
use palace::search::{self, Answer, Hit};

use super::speaker_of;
use super::{Safe, citation, counted, line, reasons};
use crate::time;

/// The style of what matters most.
pub const BOLD: Style = Style::new().bold();

/// The style of ids and other details.
pub const DIM: Style = Style::new().dimmed();

/// The style of a warning.
pub const WARNING: Style = AnsiColor::Yellow.on_default();

const WING: Style = AnsiColor::Cyan.on_default();

const MATCH: Style = AnsiColor::Yellow.on_default().bold();

/// How many lines are shown of each turn or section in a hit. `show` has the rest.
const EXCERPT_LINES: usize = 5;

const INDENT: usize = 3;

fn width() -> usize {
    super::columns()
        .unwrap_or(super::USUAL_COLUMNS)
        .clamp(40, 120)
}

/// Returns the wing, date, place and title: all that is needed to cite a drawer.
pub fn heading(drawer: &Drawer) -> String {
    let mut parts = Vec::new();
    if drawer.kind != Kind::Section {
        parts.push(time::date(drawer.said_at));
    }
    if matches!(drawer.kind, Kind::Note | Kind::Diary | Kind::Task) {
        parts.push(format!("{} in {}", drawer.kind.name(), drawer.room));
        parts.extend(drawer.member().map(|member| format!("by {member}")));
    }
    parts.extend(
        drawer
            .task_status()
            .map(|status| format!("[{}]", status.name())),
    );
    parts.extend(citation(drawer).into_iter().chain(drawer.heading.clone()));
    if let Some(source) = &drawer.source {
        parts.extend(
            [
                source.host.clone(),
                source.branch.clone(),
                source.title.as_ref().map(|title| format!("\"{title}\"")),
            ]
            .into_iter()
            .flatten(),
        );
        if let Some(root) = &source.other_checkout {
            parts.push(format!("(from another checkout: {root})"));
        }
        parts.extend(source.missing.then(|| "(file is gone)".to_owned()));
    }
    format!(
        "{WING}{}{WING:#}  {}",
        Safe(&drawer.wing),
        Safe(parts.join("  ").replace('\n', " "))
    )
}

/// Names whoever said a part of a drawer. The owner is `you`.
pub(super) fn label(drawer: &Drawer, part: &Range<usize>) -> String {
    let speaker = speaker_of(drawer, part).unwrap_or_default();
    let is_owners = drawer.is_typed_by(None) && drawer.speaker.is_none();
    match speaker.strip_prefix("user").filter(|_| is_owners) {
        Some(rest) => format!("you{rest}"),
        None => speaker,
    }
}

/// Writes a hit's score as the sum of its stages.
pub fn explanation(hit: &Hit) -> String {
    let stages: Vec<_> = hit
        .stages
        .named()
        .map(|(name, score)| format!("{name} {score:+.2}"))
        .collect();
    format!("{:.2} = {}", hit.score, stages.join(", "))
}

/// Returns what the search made of the query, a sentence each.
pub fn readings(answer: &Answer) -> Vec<String> {
    let mut readings: Vec<_> = answer
        .corrections
        .iter()
        .map(|(typed, meant)| format!("Read \"{typed}\" as \"{meant}\"."))
        .collect();
    if answer.is_weak {
        let verdict = if answer.hits.is_empty() {
            "Nothing matches."
        } else {
            "Nothing is a good match; these are weak."
        };
        readings.push(match answer.unknown_words.join(", ") {
            words if words.is_empty() => verdict.to_owned(),
            words => format!("{verdict} Nowhere in the palace: {words}."),
        });
    }
    readings
}

/// Renders a search's hits, with the query's words highlighted.
pub fn search(query: &str, answer: &Answer, explain: bool) -> String {
    let mut out = String::new();
    readings(answer)
        .iter()
        .for_each(|reading| line!(out, "{WARNING}{}{WARNING:#}", Safe(reading)));
    for (words, period) in answer.periods.iter().filter(|_| explain) {
        let [since, before] =
            [period.since, period.before].map(|bound| bound.map_or("any time".into(), time::date));
        line!(
            out,
            "{DIM}\"{}\": from {since}, before {before}{DIM:#}",
            Safe(words)
        );
    }
    let meant = answer.words(query);
    for (rank, hit) in (1..).zip(&answer.hits) {
        let earlier = hit
            .earlier_than
            .as_ref()
            .map(|id| format!("  {WARNING}(earlier; see {}){WARNING:#}", short_id(id)));
        let heading = heading(&hit.drawer);
        let id = short_id(&hit.drawer.id);
        line!(
            out,
            "{BOLD}{rank:<2}{BOLD:#} {heading}{}  {DIM}{id}{DIM:#}",
            earlier.unwrap_or_default()
        );
        let turns = hit.turns();
        let label_width = turns
            .iter()
            .map(|(drawer, part)| label(drawer, part).chars().count())
            .max()
            .unwrap_or(0);
        for (drawer, part) in turns {
            let who = label(drawer, &part);
            excerpt(&mut out, &who, label_width, &drawer.text[part], &meant);
        }
        if !hit.repeats.is_empty() {
            let place = |drawer: &Masked<Drawer>| {
                citation(drawer)
                    .unwrap_or_else(|| format!("{} {}", drawer.wing, time::date(drawer.said_at)))
            };
            let places: Vec<_> = hit.repeats.iter().take(3).map(place).collect();
            let more = if hit.repeats.len() > 3 {
                format!(" and {} more", hit.repeats.len() - 3)
            } else {
                String::new()
            };
            line!(
                out,
                "   {DIM}also in {}{more}{DIM:#}",
                Safe(places.join(", "))
            );
        }
        if explain {
            line!(out, "   {DIM}{}{DIM:#}", explanation(hit));
        }
    }
    if let Some(first) = answer.hits.first() {
        line!(
            out,
            "{DIM}Read on: mempalace show {} -C 1{DIM:#}",
            short_id(&first.drawer.id)
        );
    }
    out
}

/// Appends the few screen lines of `text` that hold most matches, highlighted.
pub(super) fn excerpt(out: &mut String, label: &str, label_width: usize, text: &str, query: &str) {
    let margin = if label_width == 0 { 0 } else { label_width + 2 };
    let text = Safe(text).to_string().replace('\t', "    ");
    let rows = wrap(&text, width().saturating_sub(INDENT + margin + 2).max(20));
    let matches = search::matches(query, &text);
    let matched = |first: &usize| {
        let window = rows[*first].start..rows[(first + EXCERPT_LINES).min(rows.len()) - 1].end;
        let words = matches
            .iter()
            .filter(|span| window.contains(&span.start))
            .map(|span| text[span.clone()].to_lowercase());
        words.collect::<std::collections::HashSet<_>>().len()
    };
    let first = (0..rows.len().saturating_sub(EXCERPT_LINES - 1))
        .rev()
        .max_by_key(matched)
        .unwrap_or(0);
    for (at, row) in rows.iter().enumerate().skip(first).take(EXCERPT_LINES) {
        out.push_str(&format!(
            "{:INDENT$}{DIM}{:<margin$}{DIM:#}",
            "",
            Safe(if at == first { label } else { "" })
        ));
        out.push_str(if at == first && first > 0 { "…" } else { "" });
        let mut done = row.start;
        for span in matches
            .iter()
            .filter(|span| span.start < row.end && row.start < span.end)
        {
            let span = span.start.max(row.start)..span.end.min(row.end);
            out.push_str(&format!(
                "{}{MATCH}{}{MATCH:#}",
                &text[done..span.start],
                &text[span.clone()]
            ));
            done = span.end;
        }
        line!(
            out,
            "{}{}",
            &text[done..row.end],
            if at + 1 == first + EXCERPT_LINES && at + 1 < rows.len() {
                " …"
            } else {
                ""
            }
        );
    }
}

/// Returns the non-blank rows that `text` takes on a screen of this width.
fn wrap(text: &str, width: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut columns = 0;
    let mut last_space = None;
    for (at, c) in text.char_indices().chain([(text.len(), '\n')]) {
        columns += unicode_width::UnicodeWidthChar::width(c).unwrap_or(0);
        if c == '\n' || columns > width {
            let (end, next) = if matches!(c, '\n' | ' ') {
                (at, at + 1)
            } else {
                last_space.map_or((at, at), |space| (space, space + 1))
            };
            rows.push(start..end);
            columns = text
                .get(next..at + c.len_utf8())
                .map_or(0, unicode_width::UnicodeWidthStr::width);
            start = next;
            last_space = None;
        } else if c == ' ' {
            last_space = Some(at);
        }
    }
    rows.retain(|row| !text[row.clone()].trim().is_empty());
    rows
}

/// Renders the counts by wing and room, and the state of the vectors.
pub fn status(status: &Status, folder: &std::path::Path) -> String {
    let drawers = counted(status.drawers(), "drawer");
    let wings = counted(status.wings().count() as u64, "wing");
    let mut out = format!(
        "{BOLD}{drawers}{BOLD:#} in {wings}, at {}\n",
        Safe(folder.display())
    );
    let name_width = status
        .wings()
        .map(|(wing, _)| wing.chars().count())
        .max()
        .unwrap_or(0)
        .min(32);
    for (wing, rooms) in status.wings() {
        let mut rooms: Vec<_> = rooms.iter().collect();
        rooms.sort_by_key(|room| std::cmp::Reverse(room.drawers));
        let names: Vec<_> = rooms
            .iter()
            .map(|room| format!("{} {}", room.room, room.drawers))
            .collect();
        let total: u64 = rooms.iter().map(|room| room.drawers).sum();
        line!(
            out,
            "  {WING}{:<name_width$}{WING:#} {total:>8}  {DIM}{}{DIM:#}",
            Safe(wing),
            Safe(names.join(", "))
        );
    }
    line!(out, "{DIM}Model: {}{DIM:#}", Safe(&status.model));
    if status.waiting_for_vectors > 0 {
        line!(
            out,
            "{WARNING}Only words find {} so far.{WARNING:#} See `mempalace doctor`.",
            counted(status.waiting_for_vectors, "drawer")
        );
    }
    if let Some((next, waiting)) = &status.next_model {
        line!(
            out,
            "Changing to {}: {} to go.",
            Safe(next),
            counted(*waiting, "drawer")
        );
    }
    out
}

/// Renders what a mine did, or would do.
pub fn mine_summary(report: &MineReport, dry_run: bool, took: Duration) -> String {
    let drawers = counted(report.drawers_added, "drawer");
    let files = counted(report.filed, "file");
    let chats = if report.conversations > 0 {
        format!(" ({})", counted(report.conversations, "conversation"))
    } else {
        String::new()
    };
    let wings = match report.wings.keys().map(String::as_str).collect::<Vec<_>>() {
        wings if wings.len() > 4 => counted(wings.len() as u64, "wing"),
        wings => wings.join(", "),
    };
    let mut out = match (report.filed, dry_run) {
        (0, _) if report.commits > 0 => String::new(),
        (0, _) => "Nothing new to file.\n".to_owned(),
        (_, true) => format!(
            "Would file up to {drawers} from {files}{chats} in {}.\n",
            Safe(wings)
        ),
        (_, false) => format!(
            "Filed {BOLD}{drawers}{BOLD:#} from {files}{chats} in {WING}{}{WING:#} ({took:.1?}).\n",
            Safe(wings)
        ),
    };
    if report.commits > 0 {
        let verb = if dry_run { "Would file" } else { "Filed" };
        line!(
            out,
            "{verb} the messages of {}.",
            counted(report.commits, "commit")
        );
    }
    if report.unchanged > 0 {
        line!(out, "Unchanged: {}.", counted(report.unchanged, "file"));
    }
    if !report.skipped.is_empty() {
        line!(
            out,
            "Skipped {}: {}.",
            report.skipped.values().sum::<u64>(),
            reasons(&report.skipped)
        );
    }
    if !report.failed.is_empty() {
        line!(
            out,
            "{WARNING}Failed: {}, named above.{WARNING:#}",
            counted(report.failed.len() as u64, "file")
        );
    }
    mine_remarks(report)
        .iter()
        .for_each(|remark| line!(out, "{}", Safe(remark)));
    out
}

/// Returns whatever else a mine has to tell, a sentence each.
pub fn mine_remarks(report: &MineReport) -> Vec<String> {
    let waiting = counted(report.waiting_for_vectors, "drawer");
    let vectors = match &report.words_only {
        Some(cause) => format!(
            "Stored and searchable by words only, for now: {}. Mine again to add meaning.",
            cause.trim_end_matches('.')
        ),
        None => format!(
            "Only words find {waiting} so far. Mining their folder, a running \
                         server or `mempalace repair` adds meaning."
        ),
    };
    let multilingual = encoder::MULTILINGUAL.name;
    let incomplete = report
        .incomplete
        .iter()
        .map(|(path, omitted)| (true, format!("Not read in {}: {omitted}.", path.display())));
    let guessed = report.guessed_encodings.first().map(|(path, guess)| {
        let others = match report.guessed_encodings.len() - 1 {
            0 => String::new(),
            count => format!(" The same goes for {count} more, which --json lists."),
        };
        let remark = format!(
            "Line {} of {} is not UTF-8, so the file was read as {}. If its letters came out \
             wrong, save it as UTF-8 and mine again.{others}",
            guess.line,
            path.display(),
            guess.encoding
        );
        (true, remark)
    });
    let general = [
        (
            report.suggests_tesseract,
            "To read scans, pictures and garbled pages, install tesseract (`apt install \
             tesseract-ocr` or `brew install tesseract`) and mine again."
                .to_owned(),
        ),
        (
            !report.skipped_members.is_empty(),
            format!(
                "Left out inside archives: {}.",
                reasons(&report.skipped_members)
            ),
        ),
        (
            report.drawers_removed > 0,
            format!(
                "Removed {} whose text is no longer there.",
                counted(report.drawers_removed, "drawer")
            ),
        ),
        (
            report.bad_lines > 0,
            format!(
                "Could not understand {} in transcripts; the rest was kept.",
                counted(report.bad_lines, "line")
            ),
        ),
        (
            report.payloads > 0,
            format!(
                "Left out {} of data that is not language, such as pictures in base 64.",
                counted(report.payloads, "piece")
            ),
        ),
        (
            report.secrets > 0,
            format!(
                "{} will be masked in results: `mempalace secrets`.",
                counted(report.secrets, "likely secret")
            ),
        ),
        (
            report.missing > 0,
            format!(
                "Gone from disk, and ranked last until `mempalace sync`: {}.",
                counted(report.missing, "file")
            ),
        ),
        (
            report.not_reached > 0,
            format!("Not reached: {}.", counted(report.not_reached, "file")),
        ),
        (
            report.interrupted,
            "Nothing is lost: run the same command to go on from here.".to_owned(),
        ),
        (
            !report.interrupted && (report.words_only.is_some() || report.waiting_for_vectors > 0),
            vectors,
        ),
        (
            report.suggests_multilingual,
            format!(
                "Much of this is not English. To find it by meaning, set embedding_model to \
                     {multilingual} and mine again."
            ),
        ),
    ];
    incomplete
        .chain(guessed)
        .chain(general)
        .filter_map(|(applies, remark)| applies.then_some(remark))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_every_word_and_counts_wide_characters() {
        let text = "one two three\n\n租赁合同可以 abcdefghijk";
        let rows: Vec<_> = wrap(text, 8).into_iter().map(|row| &text[row]).collect();
        assert_eq!(
            rows,
            ["one two", "three", "租赁合同", "可以", "abcdefgh", "ijk"]
        );
    }
}
