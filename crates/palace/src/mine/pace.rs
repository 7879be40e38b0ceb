//! How much a mine stores at a time. Other writers wait for each batch, so they get smaller ones while they are about.

use std::time::{Duration, Instant};

const BYTES: std::ops::RangeInclusive<usize> = 4 << 10..=1 << 20;
const FIRST_BYTES: usize = 64 << 10;
const TIME_ALONE: Duration = Duration::from_millis(200);
const TIME_IN_COMPANY: Duration = Duration::from_millis(12);
/// How long another writer is expected back.
const COMPANY: Duration = Duration::from_secs(3);
/// SQLite's lock has no queue, and those who wait for it try once a millisecond.
const GAP: Duration = Duration::from_millis(2);

pub(super) struct Pace {
    pub bytes: usize,
    /// The number of the store's last change, as of the last batch.
    last_change: Option<i64>,
    company_seen: Option<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        Self { bytes: FIRST_BYTES, last_change: None, company_seen: None }
    }

    /// Takes note of a batch that changed `own` drawers. Returns how long to stand back before the next.
    pub fn after(&mut self, bytes: usize, took: Duration, own: u64, last_change: i64) -> Duration {
        if self.last_change.replace(last_change).is_some_and(|before| last_change - before > own as i64) {
            self.company_seen = Some(Instant::now());
        }
        let has_company = self.company_seen.is_some_and(|seen| seen.elapsed() < COMPANY);
        let wanted = if has_company { TIME_IN_COMPANY } else { TIME_ALONE };
        // A slow disk's sync takes as long for any size, so shrinking stops where it would starve the mine.
        let least = if took < 4 * wanted { FIRST_BYTES.min(self.bytes) } else { *BYTES.start() };
        let fitting = (bytes as f64 * wanted.div_duration_f64(took)) as usize;
        self.bytes = fitting.clamp(least, *BYTES.end());
        if has_company { GAP } else { Duration::ZERO }
    }
}

#[test]
fn batches_shrink_for_a_slow_store_and_for_other_writers() {
    let (mut pace, millis) = (Pace::new(), Duration::from_millis);
    assert_eq!((pace.after(100_000, millis(5), 10, 10), pace.bytes), (Duration::ZERO, 1 << 20));
    assert_eq!((pace.after(1_000_000, millis(8000), 10, 20), pace.bytes), (Duration::ZERO, 25_000));
    assert_eq!((pace.after(1_000_000, millis(48), 10, 31), pace.bytes), (GAP, 250_000));
}
