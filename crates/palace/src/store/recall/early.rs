//! Early turns: those that a host hands to a hook before it writes them to its transcript.
//!
//! One is stored at once, under an id that marks it, and gives way to the transcript's turn when that is read.

use sources::Role;

use crate::drawer::Kind;
use crate::error::Result;
use crate::ids;
use crate::store::rows::{read_drawer, select_drawers};
use crate::store::{ConversationPart, NewTurn, Snapshot, Transaction, first, params};

const PREFIX: &str = "drawer_early_";
/// A reply that a host hands over whole may be this many turns in its transcript.
const MOST_PIECES: usize = 32;

fn prefix_in(conversation: &str) -> String {
    format!("{PREFIX}{}_", &ids::digest([conversation])[..12])
}

/// `exchange` tells apart the times that the same words are said.
pub(crate) fn early_id(conversation: &str, exchange: &str, kind: Kind, text: &str) -> String {
    prefix_in(conversation) + &ids::digest([exchange, kind.name(), text])
}

pub(in crate::store) fn is_early(id: &str) -> bool {
    id.starts_with(PREFIX)
}

/// Hosts join a message's blocks, and trim them, in their own ways.
fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Transaction<'_> {
    /// Removes the early turns that `part` brings for good. `end` is the conversation's next position and slot.
    pub(in crate::store) fn retire_early_turns(
        &mut self,
        part: &ConversationPart,
        (position, slot): (&mut u32, &mut u32),
    ) -> Result<()> {
        let low = prefix_in(&part.key);
        let sql = select_drawers!("WHERE d.id > ?1 AND d.id < ?1 || '~' AND d.clock IS NULL ORDER BY d.position");
        let early = self.all(sql, [low], read_drawer)?;
        if early.is_empty() {
            return Ok(());
        }
        let (mut prompts, mut replies) = (String::new(), String::new());
        for new in part.turns.iter().filter(|new| Kind::from(new.turn.role).is_speech()) {
            if !is_early(&new.id) && self.drawer(&new.id)?.is_none() {
                *(if new.turn.role == Role::User { &mut prompts } else { &mut replies }) += &squeezed(&new.turn.text);
            }
        }
        let mut retired = Vec::new();
        for turn in early {
            let arriving = if turn.kind == Kind::User { &mut prompts } else { &mut replies };
            // The transcript may have had a reply's first pieces all along.
            let source = turn.source.as_ref().filter(|_| turn.kind == Kind::Assistant);
            let before = source.map_or(Ok(String::new()), |source| self.reply_before(source.no, turn.position))?;
            let (all, said) = (before.clone() + arriving, squeezed(&turn.text));
            // What arrives stands in for one early turn only, however often the same words were said.
            if let Some(end) = all.match_indices(&said).map(|(at, _)| at + said.len()).find(|&end| end > before.len()) {
                arriving.drain(..end - before.len());
                retired.push(turn);
            }
        }
        for turn in retired.iter().rev() {
            self.remove_drawer(turn.no)?;
            if turn.position + 1 == *position {
                (*position, *slot) = (turn.position, turn.slot);
            }
        }
        Ok(())
    }

    /// For a merge, which may bring an early turn and the transcript's in either order. Returns how many went.
    pub(in crate::store) fn retire_replaced_early_turns(&mut self) -> Result<u64> {
        let (sql, mut retired) = (select_drawers!("WHERE d.id > ?1 AND d.id < ?1 || '~' AND d.clock IS NULL"), 0);
        for turn in self.all(sql, [PREFIX], read_drawer)? {
            let source = turn.source.as_ref().map(|source| source.no);
            if self.is_replaced_early_turn(&turn.id, source, (turn.kind, turn.position), &turn.text)? {
                self.remove_drawer(turn.no)?;
                retired += 1;
            }
        }
        Ok(retired)
    }

    /// Whether this is an early turn whose words the transcript has brought, at its position or after.
    pub(in crate::store) fn is_replaced_early_turn(
        &self,
        id: &str,
        source: Option<i64>,
        (kind, position): (Kind, u32),
        text: &str,
    ) -> Result<bool> {
        let Some(source) = source.filter(|_| is_early(id)) else { return Ok(false) };
        let sql = "SELECT text FROM drawers WHERE source = ?1 AND position >= ?2 AND +kind = ?3 AND instr(id, ?4) <> 1
                   ORDER BY position LIMIT ?5";
        let later: Vec<String> =
            self.all(sql, params![source, position, kind as u8, PREFIX, MOST_PIECES as u32], first)?;
        let before = if kind == Kind::Assistant { self.reply_before(source, position)? } else { String::new() };
        Ok(!later.is_empty() && (before + &squeezed(&later.concat())).contains(&squeezed(text)))
    }

    /// Whether this is an early turn that the transcript has already brought.
    pub(in crate::store) fn is_overtaken(&self, new: &NewTurn, source: i64) -> Result<bool> {
        Ok(is_early(&new.id) && self.has_said(source, new.turn.role.into(), &new.turn.text)?)
    }
}

impl Snapshot<'_> {
    /// Whether the conversation ends with this reply, or with this prompt and no reply.
    pub fn has_said(&self, source: i64, kind: Kind, text: &str) -> Result<bool> {
        let (said, reply) = (squeezed(text), self.reply_before(source, u32::MAX)?);
        if kind == Kind::Assistant {
            return Ok(reply.contains(&said));
        }
        let prompt = self.turns_before(source, Kind::User, u32::MAX, 1)?.pop();
        Ok(reply.is_empty() && prompt.is_some_and(|prompt| squeezed(&prompt.text) == said))
    }

    /// All that the agent said between the last prompt and a position.
    fn reply_before(&self, source: i64, position: u32) -> Result<String> {
        let asked = self.turns_before(source, Kind::User, position, 1)?.pop().map(|prompt| prompt.position);
        let pieces = self.turns_before(source, Kind::Assistant, position, MOST_PIECES)?;
        Ok(pieces
            .iter()
            .rev()
            .filter(|piece| Some(piece.position) > asked)
            .map(|piece| squeezed(&piece.text))
            .collect())
    }
}
