//! Filing, reading, listing and deleting drawers.

use palace::{Drawer, Filter, Kind, Note, short_id};
use serde_json::{Value, json};

use crate::mcp::tool::Type::{Integer, Text, Texts};
use crate::mcp::tool::{Call, Effect, Failure, Tool, optional, required};
use crate::render::json::{merged, place};
use crate::render::{file_name, preview};
use crate::time;

pub const PREVIEW: usize = 200;

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "mempalace_add_drawer",
        description: "Store a text word for word. Filing the same text in the same room again changes nothing.",
        params: &[
            required("wing", Text, "A project or person"),
            required("room", Text, "A topic"),
            required("content", Text, ""),
            optional("source_file", Text, ""),
            optional("added_by", Text, ""),
            optional("replaces", Texts, "Ids of drawers that this makes out of date"),
        ],
        effect: Effect::Writes,
        tells_success: true,
        run: add,
    },
    Tool {
        name: "mempalace_get_drawer",
        description: "One drawer in full, with its metadata.",
        params: &[required("drawer_id", Text, "")],
        effect: Effect::Reads,
        tells_success: false,
        run: |call| Ok(full(&call.palace.drawer(call.text("drawer_id"))?)),
    },
    Tool {
        name: "mempalace_list_drawers",
        description: "A page of drawers with previews, ordered by id.",
        params: &[
            optional("wing", Text, ""),
            optional("room", Text, ""),
            optional("since", Text, "Filed at or after this ISO time"),
            optional("before", Text, "Filed before"),
            optional("said_since", Text, "Said at or after"),
            optional("said_before", Text, ""),
            optional("limit", Integer, "1-100, default 20"),
            optional("offset", Integer, ""),
        ],
        effect: Effect::Reads,
        tells_success: false,
        run: list,
    },
    Tool {
        name: "mempalace_delete_drawer",
        description: "Delete a drawer for good. Mining does not bring it back.",
        params: &[required("drawer_id", Text, "")],
        effect: Effect::Destroys,
        tells_success: true,
        run: delete,
    },
];

/// From the arguments `wing`, `room`, `source_file`, and the two pairs of bounds.
pub fn filter(call: &Call<'_>) -> Result<Filter, Failure> {
    let period = |since, before| time::period((since, call.option(since)), (before, call.option(before)));
    Ok(Filter {
        wing: call.option("wing").map(str::to_owned),
        room: call.option("room").map(str::to_owned),
        source: call.option("source_file").map(str::to_owned),
        said: period("said_since", "said_before")?,
        filed: period("since", "before")?,
    })
}

pub fn metadata(drawer: &Drawer) -> Value {
    let source = drawer.source.as_ref();
    let own = json!({
        "wing": drawer.wing,
        "room": drawer.room,
        "source_file": (drawer.kind != Kind::Diary).then(|| file_name(drawer).unwrap_or_default()),
        "added_by": drawer.added_by,
        "filed_at": time::local(drawer.filed_at),
        "last_modified": time::local(drawer.modified_at),
        "authored_at": time::local(drawer.said_at),
        "chunk_index": drawer.position,
        "kind": drawer.kind.name(),
        "short_id": short_id(&drawer.id),
        "speaker": drawer.speaker,
        "heading": drawer.heading,
        "title": source.map(|source| &source.title),
        "host": source.map(|source| &source.host),
        "branch": source.map(|source| &source.branch),
        "directory": source.map(|source| &source.directory),
        "replaced_by": drawer.replaced_by,
    });
    let diary = (drawer.kind == Kind::Diary)
        .then(|| json!({"type": "diary_entry", "hall": "hall_diary", "agent": drawer.speaker, "date": time::date(drawer.said_at)}));
    let layers = [own, place(&drawer.place), diary.unwrap_or_default()];
    without_nulls(
        layers.into_iter().fold(drawer.metadata.clone().into(), |below, layer| merged(below, without_nulls(layer))),
    )
}

pub fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|object| object.retain(|_, value| !value.is_null()));
    object
}

fn full(drawer: &Drawer) -> Value {
    json!({"drawer_id": drawer.id, "content": drawer.text, "wing": drawer.wing, "room": drawer.room, "metadata": metadata(drawer)})
}

fn add(call: &Call<'_>) -> Result<Value, Failure> {
    let (drawer, is_new) = call.palace.add(&Note {
        wing: call.text("wing"),
        room: call.text("room"),
        text: call.text("content"),
        source: call.option("source_file"),
        added_by: call.option("added_by").unwrap_or("mcp"),
        replaces: &call.texts("replaces"),
    })?;
    Ok(match is_new {
        true => {
            json!({"drawer_id": drawer.id, "wing": drawer.wing, "room": drawer.room, "chunks": drawer.passage_count()})
        }
        false => json!({"reason": "already_exists", "drawer_id": drawer.id}),
    })
}

fn list(call: &Call<'_>) -> Result<Value, Failure> {
    let (limit, offset) = (call.integer("limit", 20, 1..=100), call.integer("offset", 0, 0..=i64::MAX as u64));
    let page = call.palace.list(&filter(call)?, limit, offset)?;
    let row = |drawer: &Drawer| {
        json!({
            "drawer_id": drawer.id,
            "wing": drawer.wing,
            "room": drawer.room,
            "content_preview": preview(&drawer.text, PREVIEW),
            "metadata": metadata(drawer),
        })
    };
    let drawers: Value = page.items.iter().map(row).collect();
    Ok(json!({"drawers": drawers, "total": page.total, "count": page.items.len(), "offset": offset, "limit": limit}))
}

fn delete(call: &Call<'_>) -> Result<Value, Failure> {
    let id = call.text("drawer_id");
    let drawer = call
        .palace
        .delete(&[id])?
        .pop()
        .flatten()
        .ok_or_else(|| Failure::refused(format!("Drawer not found: {id}")))?;
    Ok(
        json!({"drawer_id": drawer.id, "deleted_ids": [drawer.id], "chunks_deleted": drawer.passage_count(), "closets_deleted": 0}),
    )
}
