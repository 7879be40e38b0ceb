//! How much a mine stores at a time. Other writers wait for each batch, so they get smaller ones while they are about.

use std::time::{Duration, Instant};

const BYTES: std::ops::RangeInclusive<usize> = 4 << 10..=1 << 20;
const FIRST_BYTES: usize = 64 << 10;
const TIME_ALONE: Duration = Duration::from_millis(200);
const TIME_IN_COMPANY: Duration = Duration::from_millis(12);
/// How long another writer is expected back.
const COMPANY: Duration = Duration::from_secs(3);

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

    /// Takes note of a batch that changed `own` drawers.
    pub fn after(&mut self, bytes: usize, took: Duration, own: u64, last_change: i64) {
        if self.last_change.replace(last_change).is_some_and(|before| last_change - before > own as i64) {
            self.company_seen = Some(Instant::now());
        }
        let has_company = self.company_seen.is_some_and(|seen| seen.elapsed() < COMPANY);
        let wanted = if has_company { TIME_IN_COMPANY } else { TIME_ALONE };
        // A slow disk's sync takes as long for any size, so shrinking stops where it would starve the mine.
        let least = if took < 4 * wanted { FIRST_BYTES.min(self.bytes) } else { *BYTES.start() };
        let fitting = (bytes as f64 * wanted.div_duration_f64(took)) as usize;
        self.bytes = fitting.clamp(least, *BYTES.end());
    }
}

#[test]
fn batches_shrink_for_a_slow_store_and_for_other_writers() {
    let mut pace = Pace::new();
    let mut after = |bytes, millis, last_change| {
        pace.after(bytes, Duration::from_millis(millis), 10, last_change);
        pace.bytes
    };
    assert_eq!(
        [after(100_000, 5, 10), after(1_000_000, 8000, 20), after(1_000_000, 48, 31)],
        [1 << 20, 25_000, 250_000]
    );
}
