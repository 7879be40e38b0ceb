//! Clearing deleted bytes from the database file and its log.
//!
//! `secure_delete` zeroes what is deleted. But when SQLite moves rows between pages it leaves their old copies in the
//! unused middle of a page, where they outlive the row. `VACUUM` would clear them, at the price of rewriting the whole
//! file while every writer waits. We zero those gaps, which no reader looks at, a slice at a time.
//! The layout is that of <https://sqlite.org/fileformat2.html>.

use std::ops::Range;
use std::time::{Duration, Instant};

use rusqlite::ffi;

use crate::error::{Error, Result};
use crate::failpoint;
use crate::job::Job;
use crate::store::connection::{Connection, log_path};
use crate::store::{Store, first};

/// Writers wait for one slice: some tens of milliseconds.
const PAGES_PER_SLICE: u32 = 16_384;
const PAGES_PER_READ: u32 = 16;
/// Every page that is not a tree's begins with a page number, whose first byte is 0 or 1 below this.
const MOST_PAGES: u32 = 1 << 25;
const PATIENCE: Duration = Duration::from_secs(60);
/// Writers also wait while we wait for readers.
const MILLISECONDS_PER_TRY: i32 = 200;

impl Store {
    pub fn wipe(&self, job: &Job<'_>) -> Result<()> {
        // A connection of its own, since a commit makes every connection but the one committing drop its cached pages.
        let mut connection = Connection::open(&self.folder)?;
        let db = &mut connection.db;
        db.busy_handler(Some(|tries| {
            std::thread::sleep(Duration::from_millis(1));
            tries < MILLISECONDS_PER_TRY
        }))?;
        // The first page has the file's header and the schema.
        let mut next = 1;
        loop {
            self.lock_with_empty_log(db, job)?;
            let pragma = |name| db.pragma_query_value(None, name, first::<u32>);
            let (pages, page_size) = (pragma("page_count")?, pragma("page_size")?);
            if pages >= MOST_PAGES {
                return Err(Error::Database(format!("its {pages} pages are too many to wipe")));
            }
            let end = pages.min(next + PAGES_PER_SLICE);
            zero_gaps(&DatabaseFile::of(db)?, next..end, page_size as usize)?;
            failpoint::step("forget.after_slice")?;
            // Any write will do, so that nobody writes a page back as they had cached it.
            db.pragma_update(None, "user_version", pragma("user_version")?)?;
            db.execute_batch("COMMIT")?;
            if end == pages {
                return Ok(());
            }
            next = end;
            std::thread::sleep(crate::store::mined::PAUSE_FOR_OTHERS);
        }
    }

    /// With the write lock held and nothing in the log to copy back, no other process writes to the file.
    fn lock_with_empty_log(&self, db: &rusqlite::Connection, job: &Job<'_>) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            job.proceed()?;
            match db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE); BEGIN IMMEDIATE").map_err(Error::from) {
                Ok(()) if log_path(&self.path()).metadata().is_ok_and(|log| log.len() == 0) => return Ok(()),
                Ok(()) => db.execute_batch("ROLLBACK")?,
                Err(Error::Busy(_)) => {}
                Err(error) => return Err(error),
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Busy("a long read by another process keeps forgotten text in the write-ahead log".into()))
    }
}

/// Pages count from 0.
fn zero_gaps(file: &DatabaseFile<'_>, pages: Range<u32>, page_size: usize) -> Result<()> {
    let (mut bytes, zeros) = (Vec::new(), vec![0; page_size]);
    for first in pages.clone().step_by(PAGES_PER_READ as usize) {
        let offset = i64::from(first) * page_size as i64;
        bytes.resize(PAGES_PER_READ.min(pages.end - first) as usize * page_size, 0);
        file.read(&mut bytes, offset)?;
        for (number, page) in bytes.chunks(page_size).enumerate() {
            if let Some(gap) = gap_of(page).filter(|gap| page[gap.clone()] != zeros[gap.clone()]) {
                file.write(&zeros[gap.clone()], offset + (number * page_size + gap.start) as i64)?;
            }
        }
    }
    file.sync()
}

/// The bytes between a tree page's list of cells and the cells themselves. `None` for any other page, or a doubtful one.
fn gap_of(page: &[u8]) -> Option<Range<usize>> {
    let number = |bytes: &[u8]| usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
    let header = match page[0] {
        0x02 | 0x05 => 12,
        0x0a | 0x0d => 8,
        _ => return None,
    };
    let gap = header + 2 * number(&page[3..])..number(&page[5..]);
    page.get(gap.clone())?;
    page[header..gap.start].chunks(2).all(|cell| (gap.end..page.len()).contains(&number(cell))).then_some(gap)
}

/// SQLite's own handle of the file. Opening and closing another would drop the process's locks on it.
struct DatabaseFile<'c> {
    handle: *mut ffi::sqlite3_file,
    methods: &'c ffi::sqlite3_io_methods,
}

#[allow(unsafe_code)]
impl<'c> DatabaseFile<'c> {
    fn of(db: &'c rusqlite::Connection) -> Result<Self> {
        let mut handle: *mut ffi::sqlite3_file = std::ptr::null_mut();
        // SAFETY: this operation stores one pointer through its argument. The file that it points to, and that file's
        // methods, live for as long as the connection, which no other thread can use.
        let methods = unsafe {
            let operation = ffi::SQLITE_FCNTL_FILE_POINTER;
            ffi::sqlite3_file_control(db.handle(), c"main".as_ptr(), operation, (&raw mut handle).cast());
            handle.as_ref().and_then(|file| file.pMethods.as_ref())
        };
        Ok(Self { handle, methods: methods.ok_or_else(|| Error::Database("its file is not open".into()))? })
    }

    fn read(&self, bytes: &mut [u8], offset: i64) -> Result<()> {
        let (buffer, length) = (bytes.as_mut_ptr().cast(), bytes.len() as i32);
        // SAFETY: the handle is open, and the buffer has the length given.
        checked(self.methods.xRead.map(|read| unsafe { read(self.handle, buffer, length, offset) }))
    }

    fn write(&self, bytes: &[u8], offset: i64) -> Result<()> {
        let (buffer, length) = (bytes.as_ptr().cast(), bytes.len() as i32);
        // SAFETY: as for reading.
        checked(self.methods.xWrite.map(|write| unsafe { write(self.handle, buffer, length, offset) }))
    }

    fn sync(&self) -> Result<()> {
        // SAFETY: the handle is open.
        checked(self.methods.xSync.map(|sync| unsafe { sync(self.handle, ffi::SQLITE_SYNC_FULL) }))
    }
}

fn checked(code: Option<i32>) -> Result<()> {
    match code.unwrap_or(ffi::SQLITE_MISUSE) {
        ffi::SQLITE_OK => Ok(()),
        code => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails if SQLite ever stops leaving such copies, and then this module can go.
    #[test]
    fn copies_that_outlive_a_secure_delete_are_wiped_and_nothing_else_is() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path(), false, "none".into());
        let (tx, mut random) = (store.begin().unwrap(), fastrand::Rng::with_seed(7));
        for number in 0..4000 {
            let word = if number % 2 == 0 { "doomed" } else { "kept" };
            let id = format!("{}{word}{}", random.u32(..), "-".repeat(random.usize(..300)));
            tx.run("INSERT INTO tombstones (id, clock) VALUES (?1, '')", [id]).unwrap();
        }
        tx.run("DELETE FROM tombstones WHERE id LIKE '%doomed%'", []).unwrap();
        tx.commit().unwrap();
        let copies = || {
            store.close_if_idle_for(Duration::ZERO);
            std::fs::read(store.path()).unwrap().windows(6).filter(|bytes| bytes == b"doomed").count()
        };
        assert!(copies() > 0);

        // This leaves a connection with the pages in its cache, and then has it write to them.
        store.snapshot().unwrap().verify().unwrap();
        store.wipe(&Job::unattended()).unwrap();
        let tx = store.begin().unwrap();
        assert_eq!(tx.run("UPDATE tombstones SET id = replace(id, 'kept', 'held')", []).unwrap(), 2000);
        tx.commit().unwrap();
        assert_eq!(copies(), 0);
        store.snapshot().unwrap().verify().unwrap();
    }
}
