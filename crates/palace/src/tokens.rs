//! Named tokens, by which a server tells its clients apart. Only the hash of a token's secret is kept.

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::palace::{Palace, Settings};
use crate::{ids, names};

/// The key, in the metadata of a drawer, event or artifact, of the name of the token that wrote it.
pub(crate) const WRITTEN_BY: &str = "written_by";
pub(crate) const EDITED_BY: &str = "edited_by";

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub(crate) no: i64,
    pub name: String,
    pub is_read_only: bool,
    /// `None` is every wing.
    pub wings: Option<Vec<String>>,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Default)]
pub struct NewToken<'a> {
    pub name: &'a str,
    /// Long and random, since its hash is quick to compute.
    pub secret: &'a str,
    pub is_read_only: bool,
    /// Empty is every wing.
    pub wings: &'a [String],
}

/// One thing that a token did.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub at: Timestamp,
    pub token: String,
    /// Such as `delete_drawer`.
    pub action: String,
    /// Of what it was done to.
    pub id: String,
}

impl Token {
    pub(crate) fn has_wing(&self, wing: &str) -> bool {
        self.wings.as_ref().is_none_or(|wings| wings.iter().any(|own| own == wing))
    }

    /// `action` completes "it cannot".
    pub(crate) fn refusal(&self, action: &str) -> Error {
        let wings = self.wings.as_deref().unwrap_or_default().join(", ");
        Error::Forbidden(format!("the token {} is limited to {wings}, so it cannot {action}", self.name))
    }
}

impl Palace {
    pub fn create_token(&self, new: &NewToken<'_>) -> Result<Token> {
        let name = names::name("a token's name", new.name)?;
        let wings = new.wings.iter().map(|wing| names::entity("wing", wing).map(str::to_owned));
        let mut wings = wings.collect::<Result<Vec<_>>>()?;
        wings.sort();
        wings.dedup();
        let wings = Some(&wings[..]).filter(|wings| !wings.is_empty());
        self.store.add_token(name, &ids::sha256_hex(new.secret), new.is_read_only, wings)
    }

    /// Every server refuses it from its next request on.
    pub fn revoke_token(&self, name: &str) -> Result<()> {
        if self.exists() && self.store.revoke_token(name.trim())? {
            return Ok(());
        }
        Err(Error::NotFound(format!("there is no token {name}. `mempalace token list` shows them")))
    }

    /// By name, the revoked ones too.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.store.snapshot()?.tokens()
    }

    /// Whether any was ever made.
    pub fn has_tokens(&self) -> Result<bool> {
        Ok(self.exists() && self.store.snapshot()?.has_tokens()?)
    }

    /// What one token wrote, or all, newest first.
    pub fn writes(&self, token: Option<&str>, most: u32) -> Result<Vec<Write>> {
        self.store.snapshot()?.writes(token, most)
    }

    /// The palace as the bearer of this secret may use it. `None` if that is of no token, or of a revoked one.
    pub fn for_bearer(&self, secret: &str) -> Result<Option<Self>> {
        let token = self.store.snapshot()?.live_token(&ids::sha256_hex(secret))?;
        Ok(token.map(|token| Self {
            settings: Settings { read_only: self.settings.read_only || token.is_read_only, ..self.settings.clone() },
            store: self.store.as_token(token),
            ..self.clone()
        }))
    }

    /// Whose view of the palace this is, if not the owner's.
    pub fn token(&self) -> Option<&Token> {
        self.store.token()
    }

    /// Refuses a token that is limited to some wings. `action` completes "it cannot".
    pub fn require_all_wings(&self, action: &str) -> Result<()> {
        self.store.require_all_wings(action)
    }

    pub(crate) fn require_live_token(&self) -> Result<()> {
        match self.token() {
            Some(own) if !self.as_owner().tokens()?.contains(own) => {
                Err(Error::Forbidden(format!("the token {} has been revoked", own.name)))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn as_owner(&self) -> Self {
        Self { store: self.store.as_owner(), ..self.clone() }
    }

    pub(crate) fn sign(&self, metadata: &mut Map<String, Value>) {
        metadata.extend(self.token().map(|token| (WRITTEN_BY.into(), token.name.as_str().into())));
    }
}
