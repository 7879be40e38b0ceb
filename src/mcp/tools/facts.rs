//! The knowledge graph.

use palace::{Direction, Fact, FactQuery, NewFact, Tense};
use serde_json::{Value, json};

use super::drawers::without_nulls;
use crate::mcp::tool::Type::Text;
use crate::mcp::tool::{Call, Effect, Failure, Tool, optional, required};
use crate::render::json::merged;

pub static TOOLS: &[Tool] = &[
    Tool {
        name: "mempalace_kg_add",
        description: "Record a fact as subject, predicate and object, optionally with when it held.",
        params: &[
            required("subject", Text, ""),
            required("predicate", Text, ""),
            required("object", Text, ""),
            optional("valid_from", Text, "YYYY-MM-DD or YYYY-MM-DDTHH:MM:SSZ"),
            optional("valid_to", Text, ""),
            optional("source_closet", Text, ""),
            optional("source_file", Text, ""),
            optional("source_drawer_id", Text, ""),
        ],
        effect: Effect::Writes,
        tells_success: true,
        run: add,
    },
    Tool {
        name: "mempalace_kg_query",
        description: "The facts about a person or thing: all of history, or those that held at as_of.",
        params: &[
            required("entity", Text, ""),
            optional("as_of", Text, "A date"),
            optional("direction", Text, "outgoing, incoming or both"),
        ],
        effect: Effect::Reads,
        tells_success: false,
        run: query,
    },
];

fn sentence(fact: &Fact) -> String {
    format!("{} → {} → {}", fact.subject, fact.predicate, fact.object)
}

fn add(call: &Call<'_>) -> Result<Value, Failure> {
    let fact = call.palace.add_fact(&NewFact {
        subject: call.text("subject"),
        predicate: call.text("predicate"),
        object: call.text("object"),
        valid_from: call.option("valid_from"),
        valid_to: call.option("valid_to"),
        source_closet: call.option("source_closet"),
        source_file: call.option("source_file"),
        source_drawer: call.option("source_drawer_id"),
    })?;
    Ok(json!({"triple_id": fact.id, "fact": sentence(&fact)}))
}

fn query(call: &Call<'_>) -> Result<Value, Failure> {
    let direction = match call.option("direction") {
        None | Some("both") => None,
        Some("outgoing") => Some(Direction::Outgoing),
        Some("incoming") => Some(Direction::Incoming),
        Some(_) => return Err(Failure::refused("direction must be outgoing, incoming or both")),
    };
    let about =
        call.palace.facts_about(&FactQuery { entity: call.text("entity"), as_of: call.option("as_of"), direction })?;
    let row = |(direction, _, fact): &(Direction, Tense, Fact)| {
        let is_outgoing = *direction == Direction::Outgoing;
        json!({
            "direction": if is_outgoing { "outgoing" } else { "incoming" },
            "subject": if is_outgoing { &about.entity } else { &fact.subject },
            "predicate": fact.predicate,
            "object": if is_outgoing { &fact.object } else { &about.entity },
            "valid_from": fact.valid_from,
            "valid_to": fact.valid_to,
            "confidence": fact.confidence,
            "source_closet": fact.source_closet,
            "current": fact.valid_to.is_none(),
        })
    };
    let in_tense = |wanted| about.facts.iter().filter(|(_, tense, _)| *tense == wanted).map(row).collect::<Value>();
    let payload = json!({
        "entity": about.entity,
        "as_of": call.option("as_of"),
        "facts": about.facts.iter().map(row).collect::<Value>(),
        "count": about.facts.len(),
        "active_facts": in_tense(Tense::Present),
        "historical_facts": in_tense(Tense::Past),
        "future_facts": in_tense(Tense::Future),
    });
    let candidates: Vec<_> = about.candidates.iter().map(|(id, name)| json!({"id": id, "name": name})).collect();
    let extras = json!({
        "resolved_from": about.is_resolved.then(|| call.text("entity").trim()),
        "candidates": (!candidates.is_empty()).then_some(candidates),
    });
    Ok(merged(payload, without_nulls(extras)))
}
