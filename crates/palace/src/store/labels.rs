//! What is derived from single drawers: their labels and closets. Triggers keep both in step with the drawers.

use super::rows::checksum;
use super::{Snapshot, Store, first, params};
use crate::drawer::{Drawer, DrawerNo};
use crate::error::Result;
use crate::graph::Labels;

pub(crate) struct NewLabels {
    drawer: DrawerNo,
    checksum: u32,
    pub hall: String,
    /// A line each. A lone entity joins nothing, and is not kept.
    pub entities: Option<String>,
}

impl NewLabels {
    pub fn new(drawer: &Drawer, Labels { hall, entities }: Labels) -> Self {
        let entities = (entities.len() > 1).then(|| entities.join("\n"));
        Self { drawer: drawer.no, checksum: checksum(&drawer.text), hall, entities }
    }
}

impl Store {
    /// Adds labels that continue those up to the drawer `after`. `false` if another process has since dropped those.
    pub fn add_labels(&self, recipe: &str, after: DrawerNo, labels: &[NewLabels]) -> Result<bool> {
        let tx = self.begin()?;
        let stored = tx.labelled_up_to(recipe)?;
        if tx.drawer_nos_after(stored.unwrap_or(0), 1)?.first().is_some_and(|next| *next <= after) {
            return Ok(false);
        }
        if stored.is_none() {
            tx.run("DELETE FROM labels", [])?;
            tx.run(
                "INSERT INTO labelling (one, recipe) VALUES (1, ?1) ON CONFLICT (one) DO UPDATE SET recipe = ?1",
                [recipe],
            )?;
        }
        for new in labels {
            // A drawer that was edited meanwhile is marked to be read again.
            tx.run(
                "INSERT INTO labels (drawer, room, hall, entities)
                 SELECT no, room, CASE checksum WHEN ?2 THEN ?3 END, CASE checksum WHEN ?2 THEN ?4 END
                 FROM drawers WHERE no = ?1
                 ON CONFLICT (drawer) DO UPDATE SET hall = excluded.hall, entities = excluded.entities",
                params![new.drawer, new.checksum, new.hall, new.entities],
            )?;
        }
        tx.commit().map(|()| true)
    }

    pub fn drop_labels(&self) -> Result<()> {
        let tx = self.begin()?;
        tx.run("DELETE FROM labels", [])?;
        tx.commit()
    }

    /// `false` if it was deleted already.
    pub fn delete_hallway(&self, wing: &str, [a, b]: [&str; 2]) -> Result<bool> {
        let tx = self.begin_within_limits()?;
        tx.admit_wing(wing)?;
        tx.record_write("delete_hallway", &format!("{wing}: {a}, {b}"))?;
        let sql = "INSERT OR IGNORE INTO deleted_hallways (wing, a, b, clock) VALUES (?1, ?2, ?3, ?4)";
        let is_new = tx.run(sql, [wing, a, b, &tx.tick()?])? > 0;
        tx.commit().map(|()| is_new)
    }

    pub fn restore_hallways(&self) -> Result<()> {
        let tx = self.begin()?;
        tx.run("DELETE FROM deleted_hallways", [])?;
        tx.commit()
    }

    /// Passes over drawers that have changed since they were read.
    pub fn put_closets(&self, closets: &[(Drawer, String)]) -> Result<()> {
        let tx = self.begin()?;
        for (drawer, closet) in closets {
            tx.run(
                "INSERT INTO closets (drawer, text) SELECT no, ?3 FROM drawers WHERE no = ?1 AND checksum = ?2
                 ON CONFLICT (drawer) DO UPDATE SET text = ?3",
                params![drawer.no, checksum(&drawer.text), closet],
            )?;
        }
        tx.commit()
    }
}

impl Snapshot<'_> {
    /// Every drawer up to this one has a row of labels. `None` if the labels are from another recipe.
    pub fn labelled_up_to(&self, recipe: &str) -> Result<Option<DrawerNo>> {
        let sql = "SELECT coalesce((SELECT max(drawer) FROM labels), 0) FROM labelling WHERE recipe = ?1";
        self.one(sql, [recipe], first)
    }

    pub fn edited_since_labelled(&self, most: usize) -> Result<Vec<DrawerNo>> {
        let sql = "SELECT drawer FROM labels JOIN drawers ON no = drawer WHERE hall IS NULL LIMIT ?1";
        self.all(sql, [most as i64], first)
    }

    /// Steps from hall to hall in the index, so the number of drawers does not matter.
    pub fn halls_in(&self, room: i64) -> Result<Vec<String>> {
        let sql = "SELECT hall FROM labels WHERE room = ?1 AND hall > ?2 ORDER BY hall LIMIT 1";
        let mut halls: Vec<String> = Vec::new();
        while let Some(next) = self.one(sql, params![room, halls.last().map_or("", String::as_str)], first)? {
            halls.push(next);
        }
        Ok(halls)
    }

    pub fn entity_lists_in(&self, room: i64) -> Result<Vec<String>> {
        self.all("SELECT entities FROM labels WHERE room = ?1 AND entities IS NOT NULL", [room], first)
    }

    pub fn deleted_hallways(&self, wing: &str) -> Result<Vec<[String; 2]>> {
        self.all("SELECT a, b FROM deleted_hallways WHERE wing = ?1", [wing], |row| Ok([row.get(0)?, row.get(1)?]))
    }

    pub fn drawer_nos_in(&self, room: i64) -> Result<Vec<DrawerNo>> {
        self.all("SELECT no FROM drawers WHERE room = ?1 ORDER BY said_at, no", [room], first)
    }

    pub fn closet(&self, drawer: DrawerNo) -> Result<Option<String>> {
        self.one("SELECT text FROM closets WHERE drawer = ?1", [drawer], first)
    }
}
