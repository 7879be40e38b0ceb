//! What reading a file yields.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One thing found in a file. An export or an archive yields many.
#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    Document(Document),
    Conversation(Conversation),
    /// The file, or the named member of an archive, holds nothing to remember.
    Skipped {
        member: Option<String>,
        reason: Skip,
    },
    /// One member of an archive could not be read; the others still are.
    Failed {
        member: String,
        cause: String,
    },
}

/// A text file or an office document, cut into the sections that become drawers.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// The path inside the archive, if it came from one.
    pub member: Option<String>,
    /// The date that the file gives itself, in its name or front matter.
    pub date: Option<jiff::civil::Date>,
    pub sections: Vec<Section>,
    /// How many pictures and other payloads were cut from its text.
    pub payloads: usize,
    /// What it shows that could not be read, in the order of its pages.
    pub omitted: Vec<Omitted>,
    /// The code page that it was taken to have, if it is text and no Unicode.
    pub guess: Option<crate::decode::Guess>,
}

/// A page, or some other part of a document, whose text is missing wholly or in part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omitted {
    pub page: Option<u32>,
    pub cause: Omission,
}

/// Why a part of a document was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Omission {
    /// It is a picture, and nothing is installed to read it.
    Scanned,
    /// Its fonts do not say which letters they show, or say it wrongly.
    Garbled,
    /// The recogniser was too unsure of it.
    Illegible,
    /// The recogniser failed, or ran out of time.
    Unrecognised,
    Damaged,
    /// The extractor crashed on it, or ran out of time or memory.
    Stopped,
    /// It is an embedded file of a kind that has no reader.
    Object,
}

impl Omission {
    /// Tells whether the cause may lie with the machine, so that another try may succeed.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unrecognised | Self::Stopped)
    }

    /// Tells whether a recogniser, or one with other languages, might read it.
    pub fn wants_recognition(self) -> bool {
        matches!(self, Self::Scanned | Self::Garbled | Self::Illegible)
    }

    fn label(self) -> &'static str {
        match self {
            Self::Scanned => "scanned",
            Self::Garbled => "in a font that does not name its letters",
            Self::Illegible => "not legible to tesseract",
            Self::Unrecognised => "tesseract failed or took too long",
            Self::Damaged => "damaged",
            Self::Stopped => "the extractor stopped, or took too long",
            Self::Object => "an embedded object of a kind that is not read",
        }
    }
}

impl Omitted {
    /// Puts a document's omissions into words, such as `pages 2, 5-7: scanned; page 9: damaged`.
    pub fn describe(omitted: &[Self]) -> String {
        let mut sorted = omitted.to_vec();
        sorted.sort_by_key(|it| (it.cause, it.page));
        let groups =
            sorted.chunk_by(|a, b| a.cause == b.cause && a.page.is_some() == b.page.is_some());
        let clauses = groups.map(|group| {
            let pages = Vec::from_iter(group.iter().filter_map(|it| it.page));
            let ranges = pages.chunk_by(|a, b| b - a <= 1).map(|range| match range {
                [first, .., last] => format!("{first}-{last}"),
                _ => range[0].to_string(),
            });
            let ranges = Vec::from_iter(ranges).join(", ");
            let cause = group[0].cause.label();
            match pages.len() {
                0 => format!("a part: {cause}"),
                1 => format!("page {ranges}: {cause}"),
                _ => format!("pages {ranges}: {cause}"),
            }
        });
        Vec::from_iter(clauses).join("; ")
    }
}

/// A verbatim part of a document that overlaps no other.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    pub text: String,
    pub place: Place,
    /// The heading or definition that the text falls under, such as `fn enqueue`.
    pub heading: Option<String>,
}

/// Where a section is, as a person would cite it. Numbers count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Lines {
        first: u32,
        last: u32,
    },
    Page(u32),
    /// The text was recognised in a picture, and so may have errors. The picture is this page, if
    /// the file has pages.
    Recognised(Option<u32>),
    Slide(u32),
    Sheet(String),
    Cell(u32),
    Chapter(u32),
    /// The format has no fixed pages or lines.
    Unknown,
}

/// A conversation, or the next part of a long one: parts come in order and share their `key`.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Conversation {
    /// The same whenever this conversation is read, from whichever file or export.
    pub key: String,
    /// The program that recorded it, such as `Claude Code`.
    pub host: &'static str,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// The folder in which it began.
    pub working_directory: Option<String>,
    /// The address of the repository's remote as the host recorded it, less any password.
    pub remote: Option<String>,
    pub turns: Vec<Turn>,
}

/// One message, or one tool call or result within it. Its text is verbatim and never blank.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// The host's id for the message. A UUID names the same turn in every conversation; any other
    /// id, only in its own.
    pub id: Option<String>,
    /// Tells apart the turns made from one message.
    pub part: u32,
    pub role: Role,
    pub origin: Origin,
    /// A person's name, or a tool's.
    pub speaker: Option<String>,
    pub said_at: Option<Timestamp>,
    /// The folder in which it was said, if the transcript tells. Otherwise the conversation's
    /// stands for it.
    pub directory: Option<String>,
    pub text: String,
    /// The byte ranges of `text` that were pasted, or put there by the host, and not typed. They
    /// are in order, do not overlap, and lie on character boundaries. Only a turn of
    /// [`Origin::Owner`] has any, and they never cover all of it.
    pub pasted: Vec<Range<usize>>,
    /// Whether it was recovered from a compaction, so that it may be stored already under the id
    /// that its lost record gave it.
    pub is_restated: bool,
}

impl Turn {
    /// Makes a turn of which only the role and the text are known.
    pub fn new(role: Role, text: String) -> Self {
        Self {
            id: None,
            part: 0,
            role,
            origin: Origin::from(role),
            speaker: None,
            said_at: None,
            directory: None,
            text,
            pasted: Vec::new(),
            is_restated: false,
        }
    }
}

/// Who produced a turn's words, as far as its transcript tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum Origin {
    /// Typed by whoever sat at the host's keyboard, or owns the export. Whether that is the owner
    /// of a palace is for the palace to say.
    Owner,
    /// Pasted or attached by that person, with nothing typed.
    Pasted,
    /// Another person.
    Person,
    /// The agent of this conversation.
    Agent,
    /// A subagent, the agent that instructs one, a peer or a bot.
    OtherAgent,
    /// The program that runs the agent.
    Host,
    /// A tool's output.
    Tool,
    /// The format does not tell. This is never taken for the owner.
    #[default]
    Unknown,
}

impl From<Role> for Origin {
    /// Returns what a role alone tells. Many write in the user's role, so that tells nothing.
    fn from(role: Role) -> Self {
        match role {
            Role::User => Self::Unknown,
            Role::Assistant | Role::ToolCall => Self::Agent,
            Role::ToolResult => Self::Tool,
        }
    }
}

/// The side of a conversation that a turn is on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// What the agent is told, by a person or otherwise. [`Origin`] says by whom.
    User,
    Assistant,
    ToolCall,
    ToolResult,
}

/// Why something was left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Skip {
    Empty,
    Binary,
    Ignored,
    Symlink,
    /// A socket, a pipe or a device.
    NotRegular,
    /// The stub of a file that a cloud drive has taken off the disk.
    InCloud,
    TooLarge,
    Generated,
    Minified,
    LockFile,
    Secret,
    /// An export's record of the account or of a workspace's members.
    AccountData,
    HtmlCopy,
    /// An agent's own records, in which nobody said anything.
    Bookkeeping,
    Subagent,
    UnknownJson,
    /// An agent's log in a format that has no reader.
    UnknownLog,
    NotADocument,
    /// Among conversations: an agent's settings, its logs, or source code.
    NotProse,
    Archive,
    /// A PDF of pictures, with nothing installed to read them.
    Scanned,
    /// A picture, with nothing installed to read it.
    Picture,
    PictureWithoutText,
    /// A PDF whose text comes out as nonsense, or cannot be recognised.
    Illegible,
    Encrypted,
    Settings,
    NoText,
    VersionControl,
    Dependencies,
    BuildOutput,
    EditorSettings,
    Palace,
    AlreadySplit,
}

impl Skip {
    const ALL: [Self; 33] = [
        Self::Empty,
        Self::Binary,
        Self::Ignored,
        Self::Symlink,
        Self::NotRegular,
        Self::InCloud,
        Self::TooLarge,
        Self::Generated,
        Self::Minified,
        Self::LockFile,
        Self::Secret,
        Self::AccountData,
        Self::HtmlCopy,
        Self::Bookkeeping,
        Self::Subagent,
        Self::UnknownJson,
        Self::UnknownLog,
        Self::NotADocument,
        Self::NotProse,
        Self::Archive,
        Self::Scanned,
        Self::Picture,
        Self::PictureWithoutText,
        Self::Illegible,
        Self::Encrypted,
        Self::Settings,
        Self::NoText,
        Self::VersionControl,
        Self::Dependencies,
        Self::BuildOutput,
        Self::EditorSettings,
        Self::Palace,
        Self::AlreadySplit,
    ];

    /// Returns the reason that has this [label](Self::label). The palace stores reasons by their labels.
    pub fn from_label(label: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|skip| skip.label() == label)
    }

    /// Tells whether a recogniser, or one with other languages, might read the file.
    pub fn wants_recognition(self) -> bool {
        matches!(
            self,
            Self::Scanned | Self::Picture | Self::PictureWithoutText | Self::Illegible
        )
    }

    /// Returns a few words for a summary.
    pub fn label(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Binary => "binary",
            Self::Ignored => "ignored",
            Self::Symlink => "symbolic link",
            Self::NotRegular => "not a regular file",
            Self::InCloud => "not downloaded from the cloud",
            Self::TooLarge => "too large",
            Self::Generated => "generated",
            Self::Minified => "minified",
            Self::LockFile => "lock file",
            Self::Secret => "may hold secrets",
            Self::AccountData => "account data",
            Self::HtmlCopy => "HTML copy of an export",
            Self::Bookkeeping => "agent bookkeeping",
            Self::Subagent => "subagent transcript",
            Self::UnknownJson => "JSON of no known chat format",
            Self::UnknownLog => "agent's log of no known format",
            Self::NotADocument => "not an office document",
            Self::NotProse => "neither a conversation nor prose",
            Self::Archive => "archive",
            Self::Scanned => "scanned, with no text",
            Self::Picture => "picture",
            Self::PictureWithoutText => "picture with no legible text",
            Self::Illegible => "text that is garbled or illegible",
            Self::Encrypted => "encrypted",
            Self::Settings => "mempalace settings",
            Self::NoText => "no text",
            Self::VersionControl => "version control",
            Self::Dependencies => "dependencies",
            Self::BuildOutput => "build output or cache",
            Self::EditorSettings => "editor settings",
            Self::Palace => "a palace",
            Self::AlreadySplit => "already split",
        }
    }
}
