//! Artifacts: patches, logs and files that events cite, kept byte for byte.

use serde_json::{Map, Value};

use super::events::{check_metadata, route, sized, stamp};
use crate::error::{Error, Result};
use crate::ids;
use crate::palace::Palace;

const KINDS: [&str; 5] = ["patch", "file", "log", "json", "note"];

#[derive(Debug, Clone, Default)]
pub struct NewArtifact<'a> {
    pub kind: &'a str,
    pub content: &'a str,
    pub created_by: &'a str,
    pub metadata: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Artifact {
    pub id: String,
    pub kind: String,
    pub sha256: String,
    pub created_by: String,
    /// `YYYY-MM-DDTHH:MM:SSZ`.
    pub created_at: String,
    pub origin_replica: String,
    pub metadata: Map<String, Value>,
    pub content: String,
}

impl Artifact {
    /// In bytes.
    pub const LARGEST: usize = 4 << 20;

    /// Why a patch may not apply. It is stored as it came all the same.
    pub fn warnings(&self) -> Vec<&'static str> {
        let doubts = [
            (!self.content.ends_with('\n'), "The patch does not end with a newline, so git may call it corrupt."),
            (self.content.contains('\r'), "The patch has carriage returns, so it may not apply to files without them."),
        ];
        doubts.into_iter().filter(|(holds, _)| *holds && self.kind == "patch").map(|(_, doubt)| doubt).collect()
    }

    pub(crate) fn is_intact(&self) -> bool {
        ids::sha256_hex(&self.content) == self.sha256
    }
}

impl NewArtifact<'_> {
    /// All but its origin, which the store knows.
    pub(super) fn checked(self) -> Result<Artifact> {
        let kind = self.kind.trim();
        if !KINDS.contains(&kind) {
            return Err(Error::invalid(format!("kind must be one of {}, not {kind:?}", KINDS.join(", "))));
        }
        if self.content.is_empty() {
            return Err(Error::invalid("content must be a non-empty string"));
        }
        sized("content", self.content, Artifact::LARGEST)?;
        check_metadata(&self.metadata)?;
        let (id, created_at) = stamp("art");
        Ok(Artifact {
            id,
            kind: kind.to_owned(),
            sha256: ids::sha256_hex(self.content),
            created_by: route("created_by", self.created_by)?,
            created_at,
            origin_replica: String::new(),
            metadata: self.metadata,
            content: self.content.to_owned(),
        })
    }
}

impl Palace {
    /// Always a new artifact, even if the content is the same.
    pub fn put_artifact(&self, new: NewArtifact<'_>) -> Result<Artifact> {
        let (mut artifact, gate) = (new.checked()?, self.gate()?);
        gate.pass_artifact(&mut artifact);
        self.sign(&mut artifact.metadata);
        Ok(Artifact { origin_replica: self.store.put_artifact(&artifact, None)?, ..artifact })
    }

    /// Checked against its hash.
    pub fn artifact(&self, id: &str) -> Result<Artifact> {
        match self.store.snapshot()?.artifact(id.trim())? {
            Some(artifact) if artifact.is_intact() => Ok(artifact),
            Some(_) => Err(Error::Damaged(format!("artifact {id} does not match its hash"))),
            None => Err(Error::NotFound(format!("Artifact not found: {id}"))),
        }
    }

    pub fn has_artifact(&self, id: &str) -> Result<bool> {
        self.store.snapshot()?.has_artifact(id)
    }
}
