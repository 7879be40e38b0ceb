//! Writers who are waiting make themselves known, so that a mine can use long transactions and still give way at once.

use std::time::Duration;

use super::snapshot::Link;
use super::{Store, Transaction, first};
use crate::error::Result;
use crate::locks::{Access, FileLock};

/// Held shared by each writer of SQLite's file until its transaction begins.
const QUEUE_LOCK: &str = "queue.lock";
/// Looking at the queue holds its lock alone, for a moment.
const LOOKING: Duration = Duration::from_millis(10);

impl Store {
    /// A writer who cannot join is only served later. A server knows by itself who is waiting.
    pub(super) fn join_queue(&self) -> Option<FileLock> {
        if self.is_shared() {
            return None;
        }
        FileLock::acquire(&self.folder.join(QUEUE_LOCK), Access::Shared, LOOKING).ok()?
    }
}

impl Transaction<'_> {
    pub(super) fn is_awaited(&self) -> Result<bool> {
        match self.link() {
            Link::Sqlite(_) => {
                let alone = FileLock::acquire(&self.store.folder.join(QUEUE_LOCK), Access::Exclusive, Duration::ZERO);
                Ok(!matches!(alone, Ok(Some(_))))
            }
            Link::Postgres(_) => self.the(
                "SELECT EXISTS (SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))",
                [],
                first,
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use jiff::Timestamp;
    use sources::{Role, Turn};

    use crate::store::{ConversationPart, Mined, NewTurn};

    fn conversation(number: u32) -> Mined {
        let turn = |part| {
            let text = format!("Turn {part} of conversation {number}.");
            let (id, passages) = (format!("turn_{number}_{part}"), crate::embed::cut(&text, None));
            let turn = Turn { id: None, part, role: Role::User, speaker: None, said_at: None, text };
            NewTurn { id, turn, said_at: Timestamp::UNIX_EPOCH, passages }
        };
        Mined::Conversation(ConversationPart {
            key: number.to_string(),
            path: number.to_string(),
            host: "test".into(),
            title: None,
            branch: None,
            directory: None,
            wing: "wing".into(),
            wing_is_chosen: false,
            room: "room".into(),
            turns: (0..30).map(turn).collect(),
        })
    }

    #[test]
    fn a_long_batch_gives_way_to_a_waiting_writer_and_to_nobody_else() {
        let home = tempfile::tempdir().unwrap();
        let (store, is_over) = (crate::transfer::tests::open(home.path(), "palace").store, AtomicBool::new(false));
        let batch = Vec::from_iter((0..300).map(conversation));
        store.settle_identity().unwrap();
        let (first, was_awaited) = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    store.settle_identity().unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
            });
            let outcome = store.file_mined_giving_way(&batch, "test");
            is_over.store(true, Ordering::Relaxed);
            outcome.unwrap()
        });
        assert!(was_awaited && first.len() < batch.len());

        let (rest, was_awaited) = store.file_mined_giving_way(&batch[first.len()..], "test").unwrap();
        assert!(!was_awaited && first.len() + rest.len() == batch.len());
        assert_eq!(store.snapshot().unwrap().last_drawer_no().unwrap(), 9000);
    }
}
