//! Second processes: this test binary, started again with a part to play.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use model::{Error, Job, failpoint};
use serde::{Deserialize, Serialize};
use store::locks::{Access, SourceLock};

use crate::scene::{Action, Scene};
use crate::source_locks;

const PART: &str = "MEMPALACE_TEST_PART";

const SAYS: &str = "child says: ";

/// A child that says this stands still until its parent has killed it.
const KILL_ME: &str = "kill me";

#[derive(Serialize, Deserialize)]
pub enum Part {
    /// Says "held", and keeps it until its input ends.
    HoldPalace {
        scene: Scene,
        exclusive: bool,
    },
    HoldSource {
        folder: PathBuf,
        source: PathBuf,
    },
    /// Reads the palace, says "open", and keeps the database open until its input ends.
    KeepOpen {
        scene: Scene,
    },
    Contend {
        folder: PathBuf,
        rounds: usize,
    },
    ReapUntilToldToStop {
        folder: PathBuf,
    },
    /// Says the path of each file below the folder whose bytes hold the word.
    NameFilesWith {
        folder: PathBuf,
        word: String,
    },
    /// At the `at`th fail point, says its name and is killed or gets an error. Says "done" if the action succeeds.
    Act {
        scene: Scene,
        action: Action,
        at: usize,
        kill: bool,
    },
}

#[test]
#[ignore = "not a test: the way in for the other tests' child processes"]
fn play() {
    let Ok(part) = std::env::var(PART) else {
        return;
    };
    let hold = |word| {
        say(word);
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    };
    match serde_json::from_str(&part).unwrap() {
        Part::HoldPalace { scene, exclusive } => {
            let _lock = scene
                .lock(
                    if exclusive {
                        Access::Exclusive
                    } else {
                        Access::Shared
                    },
                    0,
                    &Job::unattended(),
                )
                .unwrap();
            hold("held");
        }
        Part::HoldSource { folder, source } => {
            let _lock = SourceLock::try_acquire(&folder, &source).unwrap().unwrap();
            hold("held");
        }
        Part::KeepOpen { scene } => {
            let palace = scene.open();
            palace.status().unwrap();
            hold("open");
        }
        Part::Contend { folder, rounds } => source_locks::contend(&folder, rounds),
        Part::ReapUntilToldToStop { folder } => source_locks::reap_until_told_to_stop(&folder),
        Part::NameFilesWith { folder, word } => name_files_with(&folder, &word),
        Part::Act {
            scene,
            action,
            at,
            kill,
        } => {
            let steps = AtomicUsize::new(0);
            failpoint::install(move |name| {
                if steps.fetch_add(1, Ordering::SeqCst) != at {
                    return Ok(());
                }
                say(name);
                if kill {
                    say(KILL_ME);
                    loop {
                        std::thread::park();
                    }
                }
                Err(Error::NoSpace("injected".into()))
            });
            if scene.perform(&scene.open(), &action).is_ok() {
                say("done");
            }
        }
    }
}

fn name_files_with(folder: &Path, word: &str) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            name_files_with(&path, word);
        } else if String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(word) {
            say(&path.to_string_lossy());
        }
    }
}

fn say(word: &str) {
    println!("\n{SAYS}{word}");
}

pub struct Child {
    process: std::process::Child,
    said: BufReader<ChildStdout>,
}

impl Child {
    pub fn start(part: &Part) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["child::play", "--exact", "--ignored", "--nocapture"])
            .env(PART, serde_json::to_string(part).unwrap());
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            said: BufReader::new(process.stdout.take().unwrap()),
            process,
        }
    }

    /// Starts a part that holds something, and returns once it does.
    pub fn holding(part: &Part) -> Self {
        let mut child = Self::start(part);
        assert!(
            child.next_word().is_some(),
            "the child did not get what it was to hold"
        );
        child
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    fn next_word(&mut self) -> Option<String> {
        (&mut self.said)
            .lines()
            .find_map(|line| Some(line.ok()?.strip_prefix(SAYS)?.to_owned()))
    }

    /// Ends its input and returns what it said. It may have been killed, but it may not have panicked.
    pub fn finish(mut self) -> Vec<String> {
        drop(self.process.stdin.take());
        let mut words = Vec::new();
        while let Some(word) = self.next_word() {
            if word == KILL_ME {
                return words;
            }
            words.push(word);
        }
        let status = self.process.wait().unwrap();
        assert!(
            status.success(),
            "the child failed after {words:?}: {status}"
        );
        words
    }
}

/// With SIGKILL, or its like on Windows.
impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
