//! Following the log as it grows, whichever process writes to it.

use std::time::{Duration, Instant};

use super::bell::Bell;
use super::events::{Event, EventFilter, checked_limit, no_such_event};
use crate::error::Result;
use crate::job::Job;
use crate::palace::Palace;
use crate::store::{EventRange, News};

/// How soon a cancellation, or a write that rang no bell, is noticed.
const NAP_WITH_BELL: Duration = Duration::from_millis(100);
const NAP_WITHOUT_BELL: Duration = Duration::from_millis(5);
/// File times can be as coarse as two seconds, and the files change before a commit can be read. So the database
/// itself is asked for this long after they last changed, and once in this long after that.
const SETTLING: Duration = Duration::from_millis(2500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WatchFrom<'a> {
    Start,
    /// Only events that have yet to be written.
    Now,
    /// An event's id.
    After(&'a str),
}

/// A place in the log. It holds no snapshot, and looks at each event once.
pub struct Watch {
    filter: EventFilter,
    /// Every event up to this one has been returned or did not match.
    seen: u64,
    /// The id of the last event returned, or of the one that the watch began after.
    cursor: Option<String>,
    /// Hung before the first sleep, so that a wait which ends at once makes no file.
    bell: Option<Bell>,
}

impl Palace {
    pub fn watch_events(&self, filter: &EventFilter, from: WatchFrom<'_>) -> Result<Watch> {
        let (filter, snapshot) = (filter.checked()?, self.store.snapshot()?);
        let (seen, cursor) = match from {
            WatchFrom::Start => (0, None),
            WatchFrom::Now => snapshot.newest_event()?.map_or((0, None), |(seq, id)| (seq, Some(id))),
            WatchFrom::After(id) => {
                (snapshot.event_seq(id.trim())?.ok_or_else(|| no_such_event(id))?, Some(id.trim().to_owned()))
            }
        };
        Ok(Watch { filter, seen, cursor, bell: None })
    }
}

impl Watch {
    /// The event after which another watch would go on from here. `None` is the start of the log.
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref()
    }

    /// The next matching events, oldest first, as soon as there are any; none if `patience` runs out.
    pub fn next(&mut self, palace: &Palace, limit: u64, patience: Duration, job: &Job<'_>) -> Result<Vec<Event>> {
        let events = self.wait(palace, limit, patience, job)?;
        // A watch outlives the request for which the token was looked up.
        palace.require_live_token().map(|()| events)
    }

    fn wait(&mut self, palace: &Palace, limit: u64, patience: Duration, job: &Job<'_>) -> Result<Vec<Event>> {
        let (limit, began) = (checked_limit(limit)?, Instant::now());
        if let Some(news) = palace.store.news() {
            return self.next_announced(news, palace, limit, began.checked_add(patience), job);
        }
        let (mut activity, mut changed, mut looked, mut is_due) = (palace.store.activity(), began, began, true);
        let mut wants_bell = self.bell.is_none();
        loop {
            job.proceed()?;
            let left = patience.saturating_sub(began.elapsed());
            if is_due || left.is_zero() {
                looked = Instant::now();
                let events = self.look(palace, limit)?;
                if !events.is_empty() || left.is_zero() {
                    return Ok(events);
                }
            }
            if std::mem::take(&mut wants_bell) {
                // Look again, for what was written before it hung.
                self.bell = Bell::hang(&palace.settings);
                continue;
            }
            let has_rung = self.nap(left);
            let now = palace.store.activity();
            if now != activity {
                (activity, changed) = (now, Instant::now());
            }
            is_due = has_rung || palace.exists() && (changed.elapsed() < SETTLING || looked.elapsed() > SETTLING);
        }
    }

    /// Looks only when the server says that there is something to see.
    fn next_announced(
        &mut self,
        news: &News,
        palace: &Palace,
        limit: u64,
        deadline: Option<Instant>,
        job: &Job<'_>,
    ) -> Result<Vec<Event>> {
        let left = || deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        loop {
            let (heard, is_last) = (news.events(), left().is_zero());
            let events = self.look(palace, limit)?;
            if is_last || !events.is_empty() {
                return Ok(events);
            }
            while !left().is_zero() && !news.await_events(heard, left().min(NAP_WITH_BELL)) {
                job.proceed()?;
            }
        }
    }

    fn nap(&self, longest: Duration) -> bool {
        let Some(bell) = &self.bell else {
            std::thread::sleep(longest.min(NAP_WITHOUT_BELL));
            return false;
        };
        bell.listen(longest.min(NAP_WITH_BELL))
    }

    fn look(&mut self, palace: &Palace, limit: u64) -> Result<Vec<Event>> {
        let snapshot = palace.store.snapshot()?;
        let newest = snapshot.newest_event()?.map_or(0, |(seq, _)| seq);
        let events = snapshot
            .events(&self.filter, &EventRange { after: self.seen, before: None, newest_first: false, limit })?;
        self.seen = events.last().filter(|_| events.len() as u64 == limit).map_or(newest, |last| last.seq);
        if let Some(last) = events.last() {
            self.cursor = Some(last.id.clone());
        }
        Ok(events)
    }
}
