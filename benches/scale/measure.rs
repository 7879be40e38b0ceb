//! Building one palace, and timing it through the executables.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use model::Job;
use palace::search::Query;
use palace::{Palace, Settings, bench};
use serde_json::{Value, json};
use store::backend::Address;

use crate::corpus::Corpus;
use crate::support::{self, CLI, Home, percentiles};

const TURNS: usize = 100;

const WINGS: usize = 100;

const FILES: usize = 50_000;

const COLD_RUNS: usize = 30;

const FIRST_DAY: &str = "2024-01-01T00:00:00Z";

const DAYS: i64 = 730;

const WING: &str = "project7";

const MONTH: [&str; 2] = ["2025-03-01", "2025-04-01"];

pub struct Trial<'a> {
    corpus: &'a Corpus,
    size: usize,
    home: Home,
    /// A DSN, and a namespace there.
    postgres: Option<(&'a str, String)>,
    pub figures: Vec<(String, f64)>,
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let began = Instant::now();
    work().map(|_| began.elapsed())
}

fn turn(conversation: u64, number: usize, time: Timestamp, text: &str) -> String {
    let role = ["user", "assistant"][number % 2];
    let line = json!({
        "type": role, "uuid": format!("{conversation:08x}-0000-4000-8000-{number:012}"), "timestamp": time,
        "sessionId": conversation.to_string(), "cwd": format!("/projects/project{}", conversation % WINGS as u64),
        "message": {"role": role, "content": text},
    });
    format!("{line}\n")
}

impl<'a> Trial<'a> {
    pub fn new(corpus: &'a Corpus, size: usize, folder: PathBuf, dsn: Option<&'a str>) -> Self {
        let postgres = dsn.map(|dsn| (dsn, format!("scale_{size}")));
        Self {
            corpus,
            size,
            home: Home(folder),
            postgres,
            figures: Vec::new(),
        }
    }

    fn record(&mut self, name: &str, figure: f64) {
        eprintln!("{}: {name}: {figure:.1}", self.size);
        self.figures.push((name.into(), figure));
    }

    /// Records the median time of `work`, which is given each query in turn.
    fn median<T>(
        &mut self,
        name: &str,
        runs: usize,
        mut work: impl FnMut(&Self, &str) -> Result<T>,
    ) -> Result<f64> {
        let times = self.corpus.queries[..runs]
            .iter()
            .map(|(query, _)| timed(|| work(self, query)));
        let (p50, p99) = percentiles(times.collect::<Result<_>>()?);
        self.record(&format!("{name}, ms"), p50);
        Ok(p99)
    }

    fn run(&self, arguments: &[&str]) -> Result<()> {
        ensure!(
            self.home.command(CLI, arguments).status()?.success(),
            "{arguments:?} failed"
        );
        Ok(())
    }

    fn library(&self) -> Palace {
        let postgres = self
            .postgres
            .as_ref()
            .map(|(dsn, name)| Address::new(dsn, Some(name), None).expect("it has been used"));
        let settings = Settings::isolated(
            self.home.0.join("palace"),
            support::cache().join("mempalace/models"),
        );
        Palace::new(Settings {
            postgres,
            ..settings
        })
    }

    fn index_folder(&self) -> &'static str {
        if self.postgres.is_some() {
            "postgres"
        } else {
            "index"
        }
    }

    /// Conversations of 100 turns, spread evenly over 100 wings and two years.
    pub fn build(&mut self) -> Result<()> {
        let _ = std::fs::remove_dir_all(&self.home.0);
        if let Some((dsn, namespace)) = &self.postgres {
            let config = json!({"backend": "pgvector", "pgvector_dsn": dsn, "pgvector_namespace": namespace});
            self.home.write("config.json", &config.to_string());
            let sql = format!("DROP SCHEMA IF EXISTS mempalace_{namespace} CASCADE");
            postgres::Client::connect(dsn, postgres::NoTls)?.batch_execute(&sql)?;
        }
        let texts: Vec<_> = (0..self.size)
            .map(|passage| self.corpus.text(passage))
            .collect();
        let start: Timestamp = FIRST_DAY.parse()?;
        let step = SignedDuration::from_hours(24 * DAYS) / self.size as i32;
        for (conversation, texts) in texts.chunks(TURNS).enumerate() {
            let time = |number| start + step * (conversation * TURNS + number) as i32;
            let turns = texts
                .iter()
                .enumerate()
                .map(|(number, text)| turn(conversation as u64, number, time(number), text));
            self.home.write(
                &format!("history/{conversation:05}.jsonl"),
                &turns.collect::<String>(),
            );
        }
        let storing = timed(|| self.run(&["mine", "history", "--no-embed"]))?;
        self.record("Storing and indexing the text, s", storing.as_secs_f64());
        let passages: HashMap<_, _> = texts
            .iter()
            .map(String::as_str)
            .zip(0..self.size)
            .rev()
            .collect();
        let vector_of = |text: &str| self.corpus.vector(passages[text]).to_vec();
        let filling = timed(|| Ok(bench::give_vectors(self.library().engine(), &vector_of)?))?;
        self.record("Storing and indexing the vectors, s", filling.as_secs_f64());
        // A mine that embeds does this too. Left undone, it would be timed with every brief.
        let job = Job::unattended();
        let reading = timed(|| Ok(self.library().proposals().catch_up(None, &job)?))?;
        self.record("Reading the prompts for lessons, s", reading.as_secs_f64());
        self.record("Disk, MB", self.home.megabytes(""));
        self.record(
            "Disk for the index alone, MB",
            self.home.megabytes(self.index_folder()),
        );
        Ok(())
    }

    pub fn vector_stage(&mut self) -> Result<()> {
        let palace = self.library();
        let mut found = 0;
        let mut times = Vec::new();
        for ((_, query), truth) in self
            .corpus
            .queries
            .iter()
            .zip(self.corpus.true_nearest(self.size))
        {
            let began = Instant::now();
            let nearest = bench::vector_stage(palace.engine(), query, truth.len())?;
            times.push(began.elapsed());
            let is_found = |(_, passage): &&_| {
                nearest
                    .iter()
                    .any(|drawer| drawer.text == self.corpus.text(*passage))
            };
            found += truth.iter().filter(is_found).count();
        }
        self.record(
            "Vector stage: true top ten found, %",
            10.0 * found as f64 / times.len() as f64,
        );
        self.record("Vector stage, ms", percentiles(times).0);
        Ok(())
    }

    pub fn server(&mut self) -> Result<()> {
        let (mut server, mut client) = self.home.server();
        let mut call = |tool: &str, arguments| {
            client
                .call(tool, arguments)
                .context("died")?
                .map_err(|said| anyhow!(said))
        };
        let runs = self.corpus.queries.len();
        let size = self.size;
        let filters = [
            ("", json!({})),
            (" in 1% of it", json!({"wing": WING})),
            (
                " in one month",
                json!({"said_since": MONTH[0], "said_before": MONTH[1]}),
            ),
        ];
        for (name, mut arguments) in filters {
            let p99 = self.median(&format!("Warm search{name}"), runs, |_, query| {
                arguments["query"] = query.into();
                ensure!(
                    call("search", arguments.clone())?["results"][0].is_object(),
                    "nothing found for {query}"
                );
                Ok(())
            })?;
            if name.is_empty() {
                self.record("Warm search, p99, ms", p99);
            }
        }
        self.median("Listing the last page", COLD_RUNS, |_, _| {
            call("list_drawers", json!({"offset": size - 20}))
        })?;
        self.median("Adding a note", 50, |_, query| {
            let text = format!(
                "{}: {}",
                fastrand::u32(..),
                query.chars().rev().collect::<String>()
            );
            client
                .add(&text)
                .context("died")?
                .map_err(|said| anyhow!(said))
        })?;
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap_or_default();
        let private = status.lines().find_map(|line| {
            line.strip_prefix("RssAnon:")?
                .replace("kB", "")
                .trim()
                .parse()
                .ok()
        });
        self.record(
            "Server's private memory, MB",
            private.unwrap_or(f64::NAN) / 1024.0,
        );
        drop(client);
        Ok(server.wait().map(drop)?)
    }

    pub fn commands(&mut self) -> Result<()> {
        let filters: [(_, &[_]); 3] = [
            ("", &[]),
            (" in 1% of it", &["--wing", WING]),
            (
                " in one month",
                &["--since", MONTH[0], "--before", MONTH[1]],
            ),
        ];
        for (name, flags) in filters {
            let search =
                |trial: &Self, query: &str| trial.run(&[&["search", query], flags].concat());
            self.median(&format!("Cold search{name}"), COLD_RUNS, search)?;
        }
        self.median("`status`", COLD_RUNS, |trial, _| trial.run(&["status"]))?;
        self.median("The brief", COLD_RUNS, |trial, _| {
            trial.run(&["wake-up", "--wing", WING])
        })
        .map(drop)
    }

    /// Adds 30 conversations that edit one file 50 times each, and times `log` and `why`.
    pub fn history(&mut self) -> Result<()> {
        const CONVERSATIONS: usize = 30;
        const EDITS: usize = 50;
        let folder = self.home.0.join("shop");
        let line = |number: usize| format!("// {}\n", self.corpus.text(number));
        self.home.write(
            "shop/tide.rs",
            &String::from_iter((0..CONVERSATIONS * EDITS).map(line)),
        );
        for conversation in 0..CONVERSATIONS {
            let mut messages = Vec::new();
            for edit in conversation * EDITS..(conversation + 1) * EDITS {
                let old = line(edit.saturating_sub(1));
                let input = json!({"file_path": folder.join("tide.rs"), "old_string": old, "new_string": old.clone() + &line(edit)});
                if edit % 10 == 0 {
                    messages.push(("user", json!("Go on with the tides.")));
                }
                messages.push((
                    "assistant",
                    json!([{"type": "tool_use", "id": "edit", "name": "Edit", "input": input}]),
                ));
                messages.push((
                    "user",
                    json!([{"type": "tool_result", "tool_use_id": "edit", "content": "Updated."}]),
                ));
            }
            let record = |(number, (role, content)): (usize, (&str, Value))| {
                let record = json!({
                    "type": role, "uuid": format!("ed17{conversation:04x}-0000-4000-8000-{number:012}"),
                    "timestamp": format!("2026-01-{:02}T09:00:00Z", conversation + 1),
                    "sessionId": format!("edits{conversation}"), "cwd": folder,
                    "message": {"role": role, "content": content},
                });
                format!("{record}\n")
            };
            let records = String::from_iter(messages.into_iter().enumerate().map(record));
            self.home
                .write(&format!("edits/{conversation}.jsonl"), &records);
        }
        self.run(&["mine", "edits"])?;
        let commands: [(_, &[_]); 3] = [
            ("`log`", &["log", "--all"]),
            (
                "`log` of one month",
                &["log", "--all", "--since", MONTH[0], "--before", MONTH[1]],
            ),
            (
                "`why` on a line of a file with 1,500 edits",
                &["why", "shop/tide.rs:700"],
            ),
        ];
        for (name, arguments) in commands {
            self.median(name, COLD_RUNS, |trial, _| trial.run(arguments))?;
        }
        Ok(())
    }

    fn hook(&self, event: &str, conversation: u64, prompt: &str) -> Result<()> {
        let mut command = self.home.command(
            CLI,
            &["hook", "run", "--hook", event, "--harness", "claude-code"],
        );
        let mut hook = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let payload = json!({
            "session_id": conversation.to_string(), "cwd": format!("/projects/{WING}"), "prompt": prompt,
            "transcript_path": self.home.0.join(format!("live/{conversation}.jsonl")),
        });
        hook.stdin
            .take()
            .context("piped")?
            .write_all(payload.to_string().as_bytes())?;
        let reply: Value = serde_json::from_slice(&hook.wait_with_output()?.stdout)?;
        ensure!(reply["systemMessage"].is_null(), "the hook failed: {reply}");
        Ok(())
    }

    pub fn hooks(&mut self) -> Result<()> {
        let fresh = || fastrand::u64(1 << 20..1 << 24) * WINGS as u64 + 7;
        let conversation = fresh();
        let mut transcript = String::new();
        let mut turns = 0;
        self.median("Hook that saves two turns", COLD_RUNS, |trial, query| {
            for speaker in ["asked", "answered"] {
                let text = format!(
                    "{conversation} {speaker} {}",
                    query.chars().rev().collect::<String>()
                );
                transcript += &turn(conversation, turns, Timestamp::now(), &text);
                turns += 1;
            }
            trial
                .home
                .write(&format!("live/{conversation}.jsonl"), &transcript);
            trial.hook("stop", conversation, "")
        })?;
        self.median("Hook at the start", COLD_RUNS, |trial, _| {
            trial.hook("session-start", fresh(), "")
        })?;
        self.median("Hook on a prompt", COLD_RUNS, |trial, query| {
            trial.hook("prompt", conversation, query)
        })
        .map(drop)
    }

    /// What a machine pays that has no index yet of a palace in PostgreSQL.
    pub fn joining(&mut self) -> Result<()> {
        let Some((dsn, namespace)) = self.postgres.clone() else {
            return Ok(());
        };
        self.median("First search on a new machine", 5, |trial, query| {
            std::fs::remove_dir_all(trial.home.0.join("palace")).or_else(|error| {
                match error.kind() {
                    std::io::ErrorKind::NotFound => Ok(()),
                    _ => Err(error),
                }
            })?;
            trial.run(&["search", query])
        })?;
        for (name, figure) in
            crate::server_scan::figures(dsn, &format!("mempalace_{namespace}"), self.corpus)?
        {
            self.record(name, figure);
        }
        std::fs::create_dir_all(self.home.0.join("nothing"))?;
        self.run(&["mine", "nothing", "--no-embed"])
    }

    /// Last, since it changes the palace.
    pub fn maintenance(&mut self) -> Result<()> {
        let found = self
            .library()
            .search()
            .find(&Query::new(self.corpus.text(0), 1))?;
        let by_id = timed(|| self.run(&["forget", &found.hits[0].drawer.id, "--yes"]))?;
        self.record("Forgetting a drawer, s", by_id.as_secs_f64());
        let by_text = timed(|| self.run(&["forget", "--text", &self.corpus.text(1), "--yes"]))?;
        self.record("Forgetting a string, s", by_text.as_secs_f64());
        std::fs::remove_dir_all(self.home.0.join("palace").join(self.index_folder()))?;
        std::fs::create_dir_all(self.home.0.join("nothing"))?;
        let rebuilding = timed(|| self.run(&["mine", "nothing", "--no-embed"]))?;
        self.record("Rebuilding the index, s", rebuilding.as_secs_f64());

        (0..FILES).for_each(|file| {
            self.home.write(
                &format!("files/{}/{file}.md", file / 100),
                &self.corpus.text(file),
            )
        });
        let mine = |trial: &Self, _: &str| trial.run(&["mine", "files", "--no-embed"]);
        // A file written a moment ago is read again next time, in case it was still growing.
        (0..2).try_for_each(|_| mine(self, ""))?;
        self.median("Mining 50,000 unchanged files", 3, mine)
            .map(drop)
    }
}
