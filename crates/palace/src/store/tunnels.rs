//! Tunnels. A deleted one keeps its row, emptied, so that it is neither derived nor merged back in.

use jiff::Timestamp;

use super::sql::Read;
use super::{Row, Snapshot, Store, Transaction, params};
use crate::error::Result;
use crate::graph::{Relabel, Tunnel, TunnelEnd, TunnelKind, TunnelState};

macro_rules! select_tunnels {
    ($rest:literal) => {
        concat!(
            "SELECT source_wing, source_room, source_drawer, target_wing, target_room, target_drawer, label, kind,
                    created_at, updated_at, strength, stability, last_followed, times_followed, state FROM tunnels ",
            $rest
        )
    };
}

fn read_tunnel(row: &Row<'_>) -> Read<(Tunnel, TunnelState)> {
    let end = |at: usize| -> Read<_> {
        Ok(TunnelEnd { wing: row.get(at)?, room: row.get(at + 1)?, drawer: row.get(at + 2)? })
    };
    let (time, kind) = (|micros| Timestamp::from_microsecond(micros).unwrap_or_default(), row.get::<String>(7)?);
    let tunnel = Tunnel {
        source: end(0)?,
        target: end(3)?,
        label: row.get(6)?,
        kind: TunnelKind::ALL.into_iter().find(|known| known.name() == kind).unwrap_or(TunnelKind::Explicit),
        created_at: time(row.get(8)?),
        updated_at: row.get::<Option<i64>>(9)?.map(time),
        strength: row.get(10)?,
        stability: row.get(11)?,
        last_followed: time(row.get(12)?),
        times_followed: row.get(13)?,
    };
    let state = match row.get(14)? {
        0 => TunnelState::Kept,
        1 => TunnelState::Derived,
        _ => TunnelState::Deleted,
    };
    Ok((tunnel, state))
}

impl Snapshot<'_> {
    /// Oldest first.
    pub fn tunnels(&self) -> Result<Vec<(Tunnel, TunnelState)>> {
        self.all(select_tunnels!("ORDER BY created_at, id"), [], read_tunnel)
    }

    fn tunnel_like(&self, like: &Tunnel) -> Result<Option<(Tunnel, TunnelState)>> {
        self.one(select_tunnels!("WHERE id = ?1"), [like.id()], read_tunnel)
    }
}

impl Store {
    /// Over an existing tunnel it changes only the ends and the label.
    pub fn put_tunnel(&self, new: &Tunnel) -> Result<Tunnel> {
        let tx = self.begin_within_limits()?;
        let Tunnel { source, target, label, created_at, .. } = new.clone();
        let tunnel = match tx.tunnel_like(new)? {
            Some((old, TunnelState::Kept)) => Tunnel { source, target, label, updated_at: Some(created_at), ..old },
            _ => new.clone(),
        };
        tx.write_tunnel(&tunnel, TunnelState::Kept)?;
        tx.record_write("create_tunnel", &tunnel.id())?;
        let (stored, _) = tx.the(select_tunnels!("WHERE id = ?1"), [tunnel.id()], read_tunnel)?;
        tx.commit().map(|()| stored)
    }

    pub fn note_tunnels_used(&self, tunnels: &[Tunnel]) -> Result<()> {
        let tx = self.begin_within_limits()?;
        for tunnel in tunnels {
            let (mut tunnel, state) = tx.tunnel_like(tunnel)?.unwrap_or_else(|| (tunnel.clone(), TunnelState::Derived));
            tunnel.note_use(Timestamp::now());
            tx.write_tunnel(&tunnel, state)?;
        }
        tx.commit()
    }

    pub fn delete_tunnels(&self, tunnels: &[Tunnel]) -> Result<()> {
        let tx = self.begin_within_limits()?;
        for tunnel in tunnels {
            tx.bury_tunnel(tunnel)?;
            tx.record_write("delete_tunnel", &tunnel.id())?;
        }
        tx.commit()
    }

    pub fn relabel_tunnels(&self, change: Relabel<'_>) -> Result<usize> {
        let tx = self.begin()?;
        let moved = tx.relabel_tunnels(change)?;
        tx.commit().map(|()| moved)
    }
}

impl Transaction<'_> {
    /// A tunnel whose ends meet is dropped, and one that lands on another adds its uses to that one's.
    pub(super) fn relabel_tunnels(&self, change: Relabel<'_>) -> Result<usize> {
        let mut moved = 0;
        for (old, state) in self.tunnels()? {
            let mut new = old.clone();
            for end in [&mut new.source, &mut new.target] {
                if end.wing == change.wing && change.room.is_none_or(|room| room == end.room) {
                    end.wing = change.new_wing.to_owned();
                    end.room = change.new_room.unwrap_or(&end.room).to_owned();
                }
            }
            if new.id() == old.id() {
                continue;
            }
            // Its row stays under the old names, or a merge would bring it back.
            if state == TunnelState::Kept {
                self.bury_tunnel(&old)?;
            }
            moved += usize::from(state == TunnelState::Kept);
            match self.tunnel_like(&new)? {
                _ if (&new.source.wing, &new.source.room) == (&new.target.wing, &new.target.room) => {}
                Some((there, TunnelState::Kept)) => {
                    let times_followed = there.times_followed.saturating_add(new.times_followed);
                    self.write_tunnel(&Tunnel { times_followed, ..there }, TunnelState::Kept)?;
                }
                _ => self.write_tunnel(&new, state)?,
            }
        }
        if change.room.is_none() && change.wing != change.new_wing {
            let sql =
                "INSERT OR IGNORE INTO deleted_hallways SELECT ?2, a, b, clock FROM deleted_hallways WHERE wing = ?1";
            self.run(sql, [change.wing, change.new_wing])?;
        }
        Ok(moved)
    }

    fn bury_tunnel(&self, tunnel: &Tunnel) -> Result<()> {
        let [source, target] = tunnel.ends().map(|end| TunnelEnd::new(&end.wing, &end.room));
        let emptied = Tunnel::new(source, target, String::new(), tunnel.kind, tunnel.created_at);
        self.write_tunnel(&emptied, TunnelState::Deleted)
    }

    pub(super) fn write_tunnel(&self, tunnel: &Tunnel, state: TunnelState) -> Result<()> {
        let Tunnel { source, target, .. } = tunnel;
        self.admit_wing(&source.wing).and_then(|()| self.admit_wing(&target.wing))?;
        self.run("DELETE FROM tunnels WHERE id = ?1", [tunnel.id()])?;
        self.run(
            "INSERT INTO tunnels (id, source_wing, source_room, source_drawer, target_wing, target_room,
                 target_drawer, label, kind, created_at, updated_at, strength, stability, last_followed, times_followed,
                 state, clock)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)",
            params![
                tunnel.id(),
                source.wing,
                source.room,
                source.drawer,
                target.wing,
                target.room,
                target.drawer,
                tunnel.label,
                tunnel.kind.name(),
                tunnel.created_at.as_microsecond(),
                tunnel.updated_at.map(|time| time.as_microsecond()),
                tunnel.strength,
                tunnel.stability,
                tunnel.last_followed.as_microsecond(),
                tunnel.times_followed,
                state as u8,
                self.tick()?
            ],
        )
        .map(drop)
    }
}
