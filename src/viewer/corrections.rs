//! The routes that change the palace.

use palace::{Edit, Error, Note, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::api::Call;
use crate::render::json::drawer;

const ADDED_BY: &str = "viewer";

fn body<T: DeserializeOwned>(call: &Call<'_>) -> Result<T> {
    serde_json::from_slice(call.body)
        .map_err(|why| Error::Invalid(format!("the body is not what this route takes: {why}")))
}

pub fn add(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        wing: String,
        room: String,
        text: String,
        replaces: Option<String>,
    }
    let Body { wing, room, text, replaces } = &body(call)?;
    let replaces = replaces.as_deref();
    let note = Note { wing, room, text, added_by: ADDED_BY, replaces: replaces.as_slice(), ..Note::default() };
    let (added, is_new) = call.palace.add(&note)?;
    Ok(json!({"drawer": drawer(&added), "new": is_new}))
}

pub fn edit(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        id: String,
        wing: Option<String>,
        room: Option<String>,
        text: Option<String>,
    }
    let Body { id, wing, room, text } = &body(call)?;
    let edit = Edit { text: text.as_deref(), wing: wing.as_deref(), room: room.as_deref() };
    Ok(json!({"drawer": drawer(&call.palace.edit(id, &edit)?)}))
}

pub fn replace(call: &Call<'_>) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        id: String,
        by: Option<String>,
    }
    let Body { id, by } = &body(call)?;
    Ok(json!({"drawer": drawer(&call.palace.mark_replaced(id, by.as_deref().map(str::trim))?)}))
}
