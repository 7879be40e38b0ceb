//! The routes that change the palace.

use std::path::PathBuf;

use model::redact::MARK;
use model::{Error, Kind, Result};
use palace::forget::Target;
use palace::notes::{Edit, Note};
use serde::Deserialize;

use serde_json::{Value, json};

use super::api::Call;
use super::health::secret_id;
use super::shown::excerpt;
use crate::render::json::drawer;

const ADDED_BY: &str = "viewer";

/// Files a note.
pub fn add(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        wing: String,
        room: String,
        text: String,
        replaces: Option<String>,
    }
    let Body {
        wing,
        room,
        text,
        replaces,
    } = &call.json()?;
    let replaces = replaces.as_deref();
    if let Some(old) = replaces.map(|id| call.palace.drawer(id)).transpose()?
        && old.text.trim() == text.trim()
    {
        return Err(Error::invalid(
            "it says that already. Write what is true now",
        ));
    }
    let note = Note {
        wing,
        room,
        text,
        added_by: ADDED_BY,
        replaces: replaces.as_slice(),
        ..Note::default()
    };
    let (added, is_new) = call.palace.notes().add(&note)?;
    Ok(json!({"drawer": drawer(&added), "new": is_new}))
}

/// Rewrites or moves a drawer.
pub fn edit(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        id: String,
        wing: Option<String>,
        room: Option<String>,
        text: Option<String>,
        /// The text that the edit started from.
        was: Option<String>,
    }
    let Body {
        id,
        wing,
        room,
        text,
        was,
    } = &call.json()?;
    let old = call.palace.drawer(id)?;
    if old.kind == Kind::Task {
        return Err(Error::invalid(
            "a task follows its events, and cannot be edited or moved. Use `mempalace task`",
        ));
    }
    if was.as_ref().is_some_and(|was| *was != old.text) {
        return Err(Error::invalid(
            "the drawer has been changed since it was read. Read it again",
        ));
    }
    let edit = Edit {
        text: text.as_deref(),
        wing: wing.as_deref(),
        room: room.as_deref(),
    };
    Ok(json!({"drawer": drawer(&call.palace.notes().edit(id, &edit)?)}))
}

/// Marks a drawer as replaced by another, or as current again.
pub fn replace(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        id: String,
        by: Option<String>,
    }
    let Body { id, by } = &call.json()?;
    Ok(
        json!({"drawer": drawer(&call.palace.notes().mark_replaced(id, by.as_deref().map(str::trim))?)}),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Forget {
    ids: Option<Vec<String>>,
    key: Option<String>,
    wing: Option<String>,
    text: Option<String>,
    secret: Option<String>,
    #[serde(default)]
    confirm: bool,
}

impl Forget {
    fn target(self, call: &Call<'_>) -> Result<Target> {
        match (self.ids, self.key, self.wing, self.text, self.secret) {
            (Some(ids), None, None, None, None) => Ok(Target::Drawers(ids)),
            (None, Some(key), None, None, None) => Ok(Target::SourcesOf(vec![key])),
            (None, None, Some(wing), None, None) => Ok(Target::Wings(vec![wing])),
            (None, None, None, Some(text), None) => Ok(Target::Text(text)),
            (None, None, None, None, Some(id)) => {
                let found = call
                    .palace
                    .forget()
                    .secrets(None, &call.job)?
                    .into_iter()
                    .find(|secret| secret_id(secret) == id);
                let gone = || {
                    Error::NotFound(
                        "that secret is no longer where it was. List the secrets again".into(),
                    )
                };
                found.ok_or_else(gone)?.target()
            }
            _ => Err(Error::Invalid(
                "give exactly one of ids, key, wing, text and secret".into(),
            )),
        }
    }
}

/// Previews a forget, or carries it out if it is confirmed.
pub fn forget(call: &Call<'_>) -> Result<Value> {
    let asked: Forget = call.json()?;
    let confirm = asked.confirm;
    let target = asked.target(call)?;
    let found = if confirm {
        call.palace.forget().apply(&target, &call.job)
    } else {
        call.palace.forget().preview(&target, &call.job)
    }?;
    let words = if target.is_string() { MARK } else { "" };
    let paths = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(|path| path.to_string_lossy())
            .collect::<Value>()
    };
    let sample = found
        .sample
        .iter()
        .filter(|_| !confirm)
        .map(|drawer| excerpt(call.palace.browser(), drawer, words));
    Ok(json!({
        "forgotten": confirm,
        "drawers": found.drawers,
        "sample": sample.collect::<Result<Value>>()?,
        "other_rows": found.other_rows,
        "citing_facts": found.citing_facts,
        "titles": found.titles,
        "other_versions": found.other_versions,
        "shared_turns": found.shared_turns,
        "inside_words": found.inside_words,
        "scrubbed_files": paths(&found.scrubbed_files),
        "instruction_files": paths(&found.instruction_files),
        "deleted_files": paths(&found.deleted_files),
        "originals": paths(&found.originals),
        "foreign_files": paths(&found.foreign_files),
    }))
}
