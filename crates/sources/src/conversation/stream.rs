//! Tells which format a JSON file has, and feeds its records to that format's reader.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};

use super::bookmark::Checkpoint;
use super::formats::JSON_READERS;
use super::json::{Framing, Object, Record, Records, Sample, Shape, last_object, parse};
use super::unknown::is_agent_log;
use super::{Format, Transcript};
use crate::decode::utf8_reader;
use crate::reading::{Input, Mode, Output, ReadError, ReadOptions};

const SAMPLE_RECORDS: usize = 64;
const SAMPLE_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// A [`Format`] with its types erased.
pub(super) struct Reader {
    name: &'static str,
    recognises: fn(&Sample) -> bool,
    run: fn(&mut dyn Input, Start, &ReadOptions, &mut Output) -> Result<Stop, ReadError>,
}

impl Reader {
    pub(super) const fn of<F: Format>() -> Self {
        Self {
            name: F::NAME,
            recognises: F::recognises,
            run: run::<F>,
        }
    }
}

enum Start {
    Beginning(Framing),
    /// The input opens at the checkpoint's line.
    After(Box<Checkpoint>),
}

/// Where a reader stopped.
#[derive(Default)]
pub struct Stop {
    pub checkpoint: Option<Checkpoint>,
    /// The length of a torn last line, which is left for next time.
    pub unread: u64,
}

pub enum Verdict {
    Read(Box<Stop>),
    UnknownJson,
    /// JSON in which a user and an agent take turns, in a format that has no reader.
    UnknownLog,
    /// JSON that ends before its first record does.
    CutOff,
    NotJson,
}

pub fn has_json_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["json", "jsonl", "ndjson"]
        .iter()
        .any(|json| extension.eq_ignore_ascii_case(json))
}

/// Reads the input if it is JSON of a known format.
pub fn read(
    input: &mut dyn Input,
    head: &[u8],
    options: &ReadOptions,
    output: &mut Output,
) -> Result<Verdict, ReadError> {
    let is_named_json = has_json_name(input.path());
    let is_named_lines = is_named_json
        && input
            .path()
            .extension()
            .is_some_and(|extension| !extension.eq_ignore_ascii_case("json"));
    let unrecognised = if is_named_json {
        Verdict::UnknownJson
    } else {
        Verdict::NotJson
    };
    let mut opening = Vec::new();
    utf8_reader(head).read_to_end(&mut opening)?;
    let Some(framing) = framing_of(&opening, is_named_json, is_named_lines) else {
        return Ok(unrecognised);
    };
    let (records, is_cut_off) = sample(input, framing)?;
    let sample = Sample {
        path: input.path(),
        records: records
            .iter()
            .filter_map(|record| Shape::of(record))
            .collect(),
        strict: options.mode == Mode::Auto && !options.named_by_user,
    };
    if let Some(reader) = JSON_READERS
        .iter()
        .find(|reader| (reader.recognises)(&sample))
    {
        // The sample may be the whole file.
        drop(sample);
        drop(records);
        let stop = (reader.run)(input, Start::Beginning(framing), options, output)?;
        return Ok(Verdict::Read(Box::new(stop)));
    }
    Ok(if is_agent_log(&sample) {
        Verdict::UnknownLog
    } else if !sample.records.is_empty() {
        Verdict::UnknownJson
    } else if is_cut_off && is_named_json && !is_named_lines {
        Verdict::CutOff
    } else {
        unrecognised
    })
}

/// Reads the lines after a checkpoint. `None` if no reader made it.
pub fn resume(
    input: &mut dyn Input,
    checkpoint: Checkpoint,
    options: &ReadOptions,
    output: &mut Output,
) -> Option<Result<Stop, ReadError>> {
    let reader = JSON_READERS
        .iter()
        .find(|reader| reader.name == checkpoint.format)?;
    Some((reader.run)(
        input,
        Start::After(Box::new(checkpoint)),
        options,
        output,
    ))
}

/// Tells how a file's records are set apart, from its name and its opening. Returns `None` if it
/// holds no JSON.
fn framing_of(opening: &[u8], is_named_json: bool, is_named_lines: bool) -> Option<Framing> {
    const WRAPPED_EXPORT: &[u8] = br#"{"conversations":["#;
    let mut lines = opening.trim_ascii_start().split(|&byte| byte == b'\n');
    let first_line = lines.next().unwrap_or_default();
    let is_indented = matches!(lines.next(), Some([b' ' | b'\t', ..]));
    let is_whole_line = serde_json::from_slice::<IgnoredAny>(first_line).is_ok();
    let start: Vec<u8> = opening
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(WRAPPED_EXPORT.len())
        .collect();
    match start.as_slice() {
        WRAPPED_EXPORT => Some(Framing::Array),
        // A log's first line may be damaged like any other, so its name counts for more than that
        // line.
        _ if is_named_lines && !is_indented && !first_line.starts_with(b"[{") => {
            Some(Framing::Lines)
        }
        [b'[', b'{', ..] => Some(Framing::Array),
        [b'{', b'"', ..] if is_whole_line => Some(Framing::Lines),
        [b'{', b'"', ..] => Some(Framing::Values),
        _ if is_named_lines => Some(Framing::Lines),
        [b'[', ..] if is_named_json => Some(Framing::Array),
        _ => None,
    }
}

/// Parses the first records, and tells whether the file ended inside one.
fn sample(input: &mut dyn Input, framing: Framing) -> io::Result<(Vec<Box<RawValue>>, bool)> {
    let mut records = Records::new(utf8_reader(input.open()?), framing);
    let mut sample = Vec::new();
    let mut bytes_seen = 0;
    for _ in 0..SAMPLE_RECORDS {
        let bytes = match records.next_record()? {
            Some(Record::Whole(bytes) | Record::Unfinished(bytes)) => bytes,
            Some(Record::TooLong) => continue,
            Some(Record::CutOff) => return Ok((sample, true)),
            None => break,
        };
        if let Some(record) = parse(bytes) {
            sample.push(record);
        }
        bytes_seen += bytes.len();
        if bytes_seen > SAMPLE_BYTES && sample.len() > 1 {
            break;
        }
    }
    Ok((sample, false))
}

fn run<F: Format>(
    input: &mut dyn Input,
    start: Start,
    options: &ReadOptions,
    output: &mut Output,
) -> Result<Stop, ReadError> {
    let mut out = Transcript::new(F::HOST, F::SETTING, options.include_subagents);
    out.bookmarked = F::APPENDS;
    let resumed = matches!(start, Start::After(_));
    let mut reader = F::default();
    let (bytes, framing): (Box<dyn BufRead>, _) = match start {
        Start::Beginning(framing) => {
            reader.start(input, &mut out);
            (utf8_reader(input.open()?), framing)
        }
        Start::After(checkpoint) => {
            reader = serde_json::from_str(checkpoint.reader.get()).unwrap_or_default();
            out.progress = checkpoint.progress;
            (
                Box::new(BufReader::with_capacity(BUFFER_BYTES, input.open()?)),
                Framing::Lines,
            )
        }
    };

    let mut records = Records::new(bytes, framing);
    let mut unread = 0;
    let mut failure = None;
    let mut resumable = F::APPENDS && framing == Framing::Lines;
    while !output.is_stopped() && failure.is_none() {
        let (bytes, unfinished) = match records.next_record() {
            Ok(Some(Record::Whole(bytes))) => (bytes, false),
            Ok(Some(Record::Unfinished(bytes))) => (bytes, true),
            Ok(Some(Record::TooLong)) => (&[][..], false),
            Ok(None) => break,
            Ok(Some(Record::CutOff)) => {
                failure = Some(ReadError::CutOff);
                continue;
            }
            Err(error) => {
                failure = Some(error.into());
                continue;
            }
        };
        match parse(bytes).and_then(|Object(record)| record) {
            Some(record) => reader.read(record, &mut out),
            None => {
                output.bad_lines += 1;
                // A host that was killed in the middle of a line goes on in the same one.
                let appended =
                    last_object(bytes).filter(|_| framing == Framing::Lines && !unfinished);
                if let Some(Object(Some(record))) = appended.and_then(parse) {
                    reader.read(record, &mut out);
                }
            }
        }
        out.deliver(output);
        if unfinished {
            // The file may grow while we read: what follows now would be the rest of this line.
            unread = if parse::<Box<RawValue>>(bytes).is_some() {
                0
            } else {
                bytes.len() as u64
            };
            break;
        }
    }
    reader.finish(&mut out);
    let nothing_said = out.finish(output);
    if let Some(error) = failure {
        return Err(error);
    }
    if let Some(reason) = nothing_said.filter(|_| !resumed) {
        output.skip(reason);
    }
    resumable &= reader.is_settled();
    let state = to_raw_value(&reader).ok().filter(|_| resumable);
    let checkpoint = state.map(|reader| Checkpoint {
        format: F::NAME.to_owned(),
        reader,
        progress: out.progress,
    });
    Ok(Stop { checkpoint, unread })
}
