//! What every reader works with: its options, its input, its output and its errors.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;
use std::rc::Rc;

use crate::{Document, Extractor, Fence, Found, Skip};

const HEAD_BYTES: u64 = 8 << 10;

/// The version of the readers. It rises when a reader would make something else of an unchanged
/// file.
pub const READER_VERSION: u32 = 4;

/// What the files are taken to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Mode {
    /// Told from each file's content. In doubt, a file is a document.
    #[default]
    Auto,
    /// Documents, even transcripts.
    Projects,
    /// Conversations. Other prose is a document; other JSON is skipped.
    Conversations,
    /// Office documents; anything else is skipped.
    Documents,
}

/// How a file is to be read.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub mode: Mode,
    pub include_subagents: bool,
    /// The user gave this very file, not a folder above it.
    pub named_by_user: bool,
    pub extractor: Option<Extractor>,
    pub fence: Fence,
}

/// Where reading stopped. It is small and holds no text of any message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bookmark(pub String);

impl ReadOptions {
    /// Tells whether a file may be read as a conversation.
    pub(crate) fn wants_conversations(&self) -> bool {
        matches!(self.mode, Mode::Auto | Mode::Conversations)
    }
}

/// Why a file could not be read to its end. What was delivered before is good.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the JSON stops in the middle; if it is a download, fetch it again")]
    CutOff,
    #[error("the archive cannot be opened ({0}); if it is a download, fetch it again")]
    Archive(String),
    #[error("the archive unpacks to more than {} MiB; unpack it and mine the folder", .0 >> 20)]
    ArchiveTooLarge(u64),
    #[error("the database cannot be read ({0}); close the program that owns it and try again")]
    Database(#[from] rusqlite::Error),
    #[error("{0}")]
    Document(String),
}

/// A file on disk or in an archive.
pub(crate) trait Input {
    fn path(&self) -> &Path;

    /// Returns the size that it claims.
    fn size(&self) -> u64;

    /// Opens its bytes, from the start each time.
    fn open(&mut self) -> io::Result<Box<dyn Read + '_>>;

    /// Reads up to `limit` bytes of another file, named relative to this one's folder.
    fn beside(&mut self, relative: &str, limit: u64) -> Option<Rc<[u8]>>;
}

/// Reads the first bytes of the input, from which its kind is told.
pub(crate) fn head_of(input: &mut dyn Input) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    input.open()?.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// Reads all the bytes, unless there are more than `limit`.
pub(crate) fn whole(input: &mut dyn Input, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if input.size() > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(input.size() as usize + 1);
    input.open()?.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= limit))
}

/// Reads up to `limit` bytes of a file named relative to the folder of `path`, if the fence allows
/// it.
pub(crate) fn read_beside(
    path: &Path,
    relative: &str,
    limit: u64,
    fence: &Fence,
) -> Option<Vec<u8>> {
    let path =
        Some(path.parent()?.join(relative)).filter(|path| path.is_file() && fence.allows(path))?;
    let mut bytes = Vec::new();
    File::open(path)
        .ok()?
        .take(limit)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}

/// The caller's sink. Once that has asked to stop, it is not called again.
pub(crate) struct Output<'a> {
    sink: &'a mut dyn FnMut(Found, u64) -> ControlFlow<()>,
    position: Rc<Cell<u64>>,
    done: u64,
    stopped: bool,
    /// The member of an archive that is being read.
    pub member: Option<String>,
    pub bad_lines: u64,
    pub payloads: u64,
    /// The first code page that was guessed.
    pub guess: Option<crate::decode::Guess>,
}

impl<'a> Output<'a> {
    /// Wraps `sink`, which is told `position` as its progress through the file.
    pub fn new(
        sink: &'a mut dyn FnMut(Found, u64) -> ControlFlow<()>,
        position: Rc<Cell<u64>>,
    ) -> Self {
        Self {
            sink,
            position,
            done: 0,
            stopped: false,
            member: None,
            bad_lines: 0,
            payloads: 0,
            guess: None,
        }
    }

    /// Hands one thing found to the sink.
    pub fn send(&mut self, found: Found) {
        self.done = self.done.max(self.position.get());
        self.stopped = self.stopped || (self.sink)(found, self.done).is_break();
    }

    /// Sends the file or the current member as a document, or reports why it is none.
    pub fn document(&mut self, read: Result<Document, Skip>) {
        match read {
            Ok(document) => {
                self.payloads += document.payloads as u64;
                self.guess = self.guess.or(document.guess);
                let member = self.member.clone();
                self.send(Found::Document(Document { member, ..document }));
            }
            Err(reason) => self.skip(reason),
        }
    }

    /// Reports that the file, or the current member, is left out.
    pub fn skip(&mut self, reason: Skip) {
        self.send(Found::Skipped {
            member: self.member.clone(),
            reason,
        });
    }

    /// Tells whether the sink has asked to stop.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }
}
