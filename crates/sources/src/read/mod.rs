//! Reads one file: tells what it is, and hands it to the reader for that.

mod archive;
mod mailbox;

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::conversation::stream::{self, Stop, Verdict};
use crate::conversation::{Checkpoint, account, database, sidecar, text};
use crate::decode::{decode, is_transcoded};
use crate::fence::Fence;
use crate::reading::{
    Bookmark, Input, Mode, Output, ReadError, ReadOptions, head_of, read_beside, whole,
};
use crate::{Document, Found, Skip, document};

/// The largest file that is read into memory whole. JSON conversations, archives and databases are
/// streamed instead.
pub(crate) const MAX_WHOLE_BYTES: u64 = 256 << 20;

/// What is known once a file has been read.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Outcome {
    /// To be handed back when the file has changed. Without one, the file is read whole again.
    pub bookmark: Option<Bookmark>,
    /// The lines, or the conversations of an export, that could not be parsed.
    pub bad_lines: u64,
    /// The pictures and other data that were cut from the text, since they are not language.
    pub payloads: u64,
    /// The code page that the file, or the first such member of an archive, was taken to have.
    pub guess: Option<crate::decode::Guess>,
}

/// Reads a file, giving `sink` each thing found and how many of the file's bytes are done.
///
/// Every file gives at least one [`Found`] or an error, unless it is resumed and has nothing new. A
/// part of a conversation that has no turns brings a new title.
pub fn read(
    path: &Path,
    options: &ReadOptions,
    resume: Option<&Bookmark>,
    sink: &mut dyn FnMut(Found, u64) -> ControlFlow<()>,
) -> Result<Outcome, ReadError> {
    let position = Rc::new(Cell::new(0));
    let mut output = Output::new(sink, position.clone());
    let metadata = fs::metadata(path)?;
    // Opening a pipe would wait for ever.
    let bookmark = if metadata.is_file() {
        let file = Tracked {
            file: File::open(path)?,
            position,
        };
        let path = std::path::absolute(path)?;
        let fence = options.fence.clone();
        let mut input = OnDisk {
            path,
            file,
            size: metadata.len(),
            start: 0,
            fence,
        };
        read_file(&mut input, options, resume, &mut output)?
    } else {
        output.skip(Skip::NotRegular);
        None
    };
    Ok(Outcome {
        bookmark: bookmark.filter(|_| !output.is_stopped()),
        bad_lines: output.bad_lines,
        payloads: output.payloads,
        guess: output.guess,
    })
}

/// Returns the other files whose change means that `path` must be read again.
pub fn companions(path: &Path) -> Vec<PathBuf> {
    let is_database = path
        .extension()
        .is_some_and(|extension| ["db", "vscdb", "sqlite"].iter().any(|it| extension == *it));
    if is_database {
        vec![database::with_suffix(path, "-wal")]
    } else {
        Vec::new()
    }
}

fn read_file(
    input: &mut OnDisk,
    options: &ReadOptions,
    resume: Option<&Bookmark>,
    output: &mut Output,
) -> Result<Option<Bookmark>, ReadError> {
    let resume = resume.filter(|_| options.wants_conversations());
    if let Some((checkpoint, offset)) =
        resume.and_then(|mark| Checkpoint::load(mark, &input.file.file, options))
    {
        input.start = offset;
        if let Some(stop) = stream::resume(input, checkpoint, options, output) {
            return Ok(input.bookmark(stop?, options).or_else(|| resume.cloned()));
        }
        input.start = 0;
    }
    let head = head_of(input)?;
    if archive::is_zip(&input.path, &head) {
        archive::read(&mut input.file, &input.path, input.size, options, output)?;
        return Ok(None);
    }
    if options.wants_conversations() && archive::is_compressed_json(&input.path, &head) {
        return archive::read_compressed(input, &head, options, output).map(|()| None);
    }
    if options.wants_conversations() && database::is_candidate(&input.path, &head, options) {
        return database::read(&input.path, options, resume, output);
    }
    let stop = read_input(input, &head, options, false, output)?;
    // Offsets into transcoded text are not offsets into the file.
    Ok(if is_transcoded(&head) {
        None
    } else {
        input.bookmark(stop, options)
    })
}

/// Reads a file or a member of an archive, itself no archive. In an export, no JSON is a document.
fn read_input(
    input: &mut dyn Input,
    head: &[u8],
    options: &ReadOptions,
    in_export: bool,
    output: &mut Output,
) -> Result<Stop, ReadError> {
    let is_office = document::is_office(input.path(), head);
    if let Some(layout) = mailbox::layout_of(input.path(), head) {
        return mailbox::read(input, head, layout, options, output).map(|()| Stop::default());
    }
    let mut skip = match options.mode {
        Mode::Documents if !is_office => Some(Skip::NotADocument),
        _ if head.is_empty() => Some(Skip::Empty),
        _ if archive::is_other_archive(head) => Some(Skip::Archive),
        _ if account::is_account_data(input, head) => Some(Skip::AccountData),
        Mode::Auto | Mode::Conversations => sidecar::reason(input, head, options),
        Mode::Projects | Mode::Documents => None,
    };
    // An export's pictures were attached or generated, and may be thousands.
    let is_picture = document::is_picture(head)
        && !in_export
        && (options.mode != Mode::Conversations || options.named_by_user);
    let is_text = !is_office && !is_picture;
    if skip.is_none() && is_text && options.wants_conversations() {
        let no_json_documents = in_export || options.mode == Mode::Conversations;
        match stream::read(input, head, options, output)? {
            Verdict::Read(stop) => return Ok(*stop),
            Verdict::CutOff if no_json_documents => return Err(ReadError::CutOff),
            Verdict::UnknownLog => skip = Some(Skip::UnknownLog),
            Verdict::UnknownJson if no_json_documents => skip = Some(Skip::UnknownJson),
            _ => {}
        }
    }
    match skip {
        Some(reason) => output.skip(reason),
        None if is_text && decode(head).is_none() => output.skip(Skip::Binary),
        None => read_whole(input, options, output)?,
    }
    Ok(Stop::default())
}

fn read_whole(
    input: &mut dyn Input,
    options: &ReadOptions,
    output: &mut Output,
) -> Result<(), ReadError> {
    let Some(bytes) = whole(input, MAX_WHOLE_BYTES)? else {
        output.skip(Skip::TooLarge);
        return Ok(());
    };
    if options.wants_conversations() && text::read(input.path(), &bytes, options, output) {
        return Ok(());
    }
    // An agent's folder also holds its settings and snapshots of the shell, with their keys.
    if options.mode == Mode::Conversations
        && !options.named_by_user
        && !is_prose(input.path(), &bytes)
    {
        output.skip(Skip::NotProse);
        return Ok(());
    }
    output.document(read_document(input.path(), &bytes, options).map_err(ReadError::Document)?);
    Ok(())
}

fn read_document(
    name: &Path,
    bytes: &[u8],
    options: &ReadOptions,
) -> Result<Result<Document, Skip>, String> {
    match options.named_by_user {
        true => document::read_named(name, bytes, options.extractor.as_ref()),
        false => document::read(name, bytes, options.extractor.as_ref()),
    }
}

fn is_prose(path: &Path, bytes: &[u8]) -> bool {
    const EXTENSIONS: &[&str] = &[
        "txt", "text", "md", "markdown", "mdx", "rst", "org", "adoc", "html", "htm",
    ];
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|prose| extension.eq_ignore_ascii_case(prose))
        || document::is_office(path, bytes)
}

struct OnDisk {
    path: PathBuf,
    file: Tracked,
    size: u64,
    start: u64,
    fence: Fence,
}

impl OnDisk {
    fn bookmark(&self, stop: Stop, options: &ReadOptions) -> Option<Bookmark> {
        stop.checkpoint?.save(
            &self.file.file,
            self.file.position.get().checked_sub(stop.unread)?,
            options,
        )
    }
}

impl Input for OnDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn size(&self) -> u64 {
        self.size
    }

    fn open(&mut self) -> io::Result<Box<dyn Read + '_>> {
        self.file.seek(SeekFrom::Start(self.start))?;
        Ok(Box::new(&mut self.file))
    }

    fn beside(&mut self, relative: &str, limit: u64) -> Option<Rc<[u8]>> {
        read_beside(&self.path, relative, limit, &self.fence).map(Rc::from)
    }
}

/// A file that shares its position, for progress and for the bookmark.
struct Tracked {
    file: File,
    position: Rc<Cell<u64>>,
}

impl Read for Tracked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file
            .read(buffer)
            .inspect(|&count| self.position.update(|position| position + count as u64))
    }
}

impl Seek for Tracked {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file
            .seek(to)
            .inspect(|&position| self.position.set(position))
    }
}
