//! What has been imported, and how far each pass has come. Facts and tunnels are written here, with their entries.

use super::OldFact;
use crate::drawer::{Drawer, DrawerNo};
use crate::embed::TextKey;
use crate::error::Result;
use crate::forget::Gate;
use crate::graph::{Tunnel, TunnelState};
use crate::knowledge::{Fact, entity_key};
use crate::spans;
use crate::store::rows::{checksum, read_drawer, select_drawers};
use crate::store::{Snapshot, Store, Transaction, count_in, first, params};

/// One reading of one part of the old palace, from its first row to its last.
#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Pass {
    pub fingerprint: String,
    /// Rows last written up to this point in the old store's log came in an earlier pass.
    pub since: i64,
    pub until: i64,
    /// The last row read. `None` once the pass is complete.
    pub cursor: Option<i64>,
    pub unreadable: u64,
}

/// Checksums of a drawer as it was last read from the old store.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) struct Seen {
    pub text: Option<u32>,
    pub place: Option<u32>,
}

/// A drawer of one passage that waits for its vector, and whose text is what the old store has under its id.
pub(crate) struct Unembedded {
    pub no: DrawerNo,
    pub id: String,
    pub text: String,
    pub passage: String,
}

fn key(id: &str) -> [u8; 12] {
    TextKey::of(id).0
}

impl Snapshot<'_> {
    pub fn import_pass(&self, part: &str) -> Result<Option<Pass>> {
        let sql = "SELECT fingerprint, since, until, cursor, unreadable FROM import_passes WHERE part = ?1";
        self.one(sql, [part], |row| {
            let (fingerprint, since, until, cursor) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Pass { fingerprint, since, until, cursor, unreadable: count_in(row, 4)? })
        })
    }

    pub fn was_imported(&self, id: &str) -> Result<bool> {
        Ok(self.seen(id)?.is_some())
    }

    pub(super) fn seen(&self, id: &str) -> Result<Option<Seen>> {
        let sql = "SELECT text, place FROM imported WHERE key = ?1";
        self.one(sql, [key(id)], |row| Ok(Seen { text: row.get(0)?, place: row.get(1)? }))
    }

    /// The drawer that an old piece became part of, or that took the place of an old chunk.
    pub fn successor_of(&self, id: &str) -> Result<Option<Drawer>> {
        self.one(select_drawers!("WHERE d.no = (SELECT drawer FROM imported WHERE key = ?1)"), [key(id)], read_drawer)
    }

    /// Of up to `most` drawers of the backlog after `no`, those that an old vector could serve; and the last looked at.
    pub fn unembedded_after(
        &self,
        model: i64,
        no: DrawerNo,
        most: usize,
    ) -> Result<(Vec<Unembedded>, Option<DrawerNo>)> {
        let sql = "SELECT drawer FROM backlog WHERE drawer > ?1 AND model = ?2 ORDER BY drawer LIMIT ?3";
        let (nos, mut found) = (self.all(sql, [no, model, most as i64], first::<DrawerNo>)?, Vec::new());
        for &no in &nos {
            let Some(drawer) = self.drawer_by_no(no)? else { continue };
            if let Ok([passage]) = <[String; 1]>::try_from(drawer.embedded_texts())
                && passage == drawer.text.trim()
                && self.seen(&drawer.id)?.is_some_and(|seen| seen.text == Some(checksum(&drawer.text)))
            {
                found.push(Unembedded { no, id: drawer.id, text: drawer.text, passage });
            }
        }
        Ok((found, nos.last().copied()))
    }
}

impl Store {
    /// Saved after the batch that it counts. Reading a batch twice changes nothing.
    pub fn save_import_pass(&self, part: &str, pass: &Pass) -> Result<()> {
        let tx = self.begin()?;
        tx.run(
            "INSERT INTO import_passes VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (part) DO UPDATE SET fingerprint = ?2, since = ?3, until = ?4, cursor = ?5, unreadable = ?6",
            params![part, pass.fingerprint, pass.since, pass.until, pass.cursor, pass.unreadable as i64],
        )?;
        tx.commit()
    }

    pub fn note_imported(&self, ids: &[&str]) -> Result<()> {
        let tx = self.begin()?;
        ids.iter().try_for_each(|id| tx.enter(id, Seen::default(), None))?;
        tx.commit()
    }

    /// Returns how many were new, and how many known ones have ended since.
    pub fn import_facts(&self, facts: &[OldFact]) -> Result<(u64, u64)> {
        let gate = self.gate()?;
        let passed = Vec::from_iter(facts.iter().map(|old| passed_fact(old.fact.clone(), &gate)));
        let (tx, mut added, mut ended) = (self.begin()?, 0, 0);
        for (OldFact { fact: old, filed_at, .. }, fact) in facts.iter().zip(&passed) {
            if tx.was_imported(&old.id)? {
                if let Some(end) = &fact.valid_to {
                    let sql = "UPDATE facts SET valid_to = ?2, clock = ?3 WHERE id = ?1 AND valid_to IS NULL";
                    ended += tx.run(sql, [&fact.id, end, &tx.tick()?])? as u64;
                }
                continue;
            }
            tx.enter(&old.id, Seen::default(), None)?;
            let (subject, object) = (entity_key(&fact.subject), entity_key(&fact.object));
            // Someone who had two graphs may have told both the same thing.
            let inserted = tx.run(
                "INSERT OR IGNORE INTO facts (id, subject, predicate, object, valid_from, valid_to, confidence,
                                              source_closet, source_file, source_drawer, filed_at, clock)
                 SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12 WHERE NOT EXISTS (
                     SELECT 1 FROM facts
                     WHERE subject = ?2 AND predicate = ?3 AND object = ?4
                       AND valid_from IS NOT DISTINCT FROM ?5 AND valid_to IS NOT DISTINCT FROM ?6)",
                params![
                    fact.id,
                    subject,
                    fact.predicate,
                    object,
                    fact.valid_from,
                    fact.valid_to,
                    fact.confidence,
                    fact.source_closet,
                    fact.source_file,
                    fact.source_drawer,
                    filed_at.map_or(tx.now, |time| time.as_microsecond()),
                    tx.tick()?
                ],
            )?;
            if inserted > 0 {
                added += 1;
                for entity in [[&subject, &fact.subject], [&object, &fact.object]] {
                    tx.run("INSERT OR IGNORE INTO entities (key, name) VALUES (?1, ?2)", entity)?;
                }
            }
        }
        tx.commit().map(|()| (added, ended))
    }

    /// Each tunnel comes with its old id. Returns how many were new.
    pub fn import_tunnels(&self, tunnels: &[(String, Tunnel)]) -> Result<u64> {
        let gate = self.gate()?;
        let (tx, mut added) = (self.begin()?, 0);
        for (id, tunnel) in tunnels {
            let tunnel = &passed_tunnel(tunnel.clone(), &gate);
            let sql = "SELECT 1 FROM tunnels WHERE id = ?1 AND state <> ?2";
            let is_here = tx.one(sql, params![tunnel.id(), TunnelState::Derived as u8], first::<i64>)?.is_some();
            if !tx.was_imported(id)? && !is_here {
                tx.write_tunnel(tunnel, TunnelState::Kept)?;
                added += 1;
            }
            tx.enter(id, Seen::default(), None)?;
        }
        tx.commit().map(|()| added)
    }
}

fn passed_fact(mut fact: Fact, gate: &Gate) -> Fact {
    for id in [&mut fact.id].into_iter().chain(&mut fact.source_closet).chain(&mut fact.source_drawer) {
        spans::update(id, |id| gate.id(id));
    }
    for text in [&mut fact.subject, &mut fact.object].into_iter().chain(&mut fact.source_file) {
        spans::update(text, |text| gate.text(text));
    }
    spans::update(&mut fact.predicate, |name| gate.name(name));
    fact
}

fn passed_tunnel(mut tunnel: Tunnel, gate: &Gate) -> Tunnel {
    for end in [&mut tunnel.source, &mut tunnel.target] {
        for name in [&mut end.wing, &mut end.room] {
            spans::update(name, |name| gate.name(name));
        }
        if let Some(id) = &mut end.drawer {
            spans::update(id, |id| gate.id(id));
        }
    }
    spans::update(&mut tunnel.label, |label| gate.text(label));
    tunnel
}

impl Transaction<'_> {
    pub(super) fn enter(&self, id: &str, seen: Seen, leads_to: Option<DrawerNo>) -> Result<()> {
        self.run(
            "INSERT INTO imported (key, text, place, drawer) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (key) DO UPDATE
             SET text = coalesce(?2, imported.text), place = coalesce(?3, imported.place),
                 drawer = coalesce(?4, imported.drawer)",
            params![key(id), seen.text, seen.place, leads_to],
        )
        .map(drop)
    }
}
