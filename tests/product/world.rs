//! A sealed home folder, and the programs running in it.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use encoder::{Model, ModelSpec, Origin};
use palace::{Palace, Settings};
use serde_json::{Value, json};
use store::backend::Address;
use store::disk;

pub const CLI: &str = env!("CARGO_BIN_EXE_mempalace");

pub const MCP: &str = env!("CARGO_BIN_EXE_mempalace-mcp");

/// The folder of the invented conversations, which is on no disk.
pub const BILLING: &str = match cfg!(windows) {
    true => r"C:\Users\ines\billing",
    false => "/home/ines/billing",
};

const NAMESPACE: &str = "MEMPALACE_PGVECTOR_NAMESPACE";

/// The developer's own cache, so that a model is downloaded once and not for each test.
static CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("XDG_CACHE_HOME").map_or_else(
        || std::env::home_dir().unwrap().join(".cache"),
        PathBuf::from,
    )
});

pub fn install(spec: &'static ModelSpec) {
    let cache = CACHE.join("mempalace/models");
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or(Origin::HUGGING_FACE.into());
    if !matches!(Model::open(spec, &cache), Ok(Some(_))) {
        Model::install(
            spec,
            &cache,
            &Origin::Hub {
                endpoint,
                token: None,
            },
            &mut |_, _| (),
        )
        .expect("the tests need the model");
    }
}

/// Returns the PostgreSQL that tests may use. A test that needs it is marked `#[ignore]`.
pub fn test_dsn() -> String {
    std::env::var("MEMPALACE_TEST_POSTGRES")
        .expect("MEMPALACE_TEST_POSTGRES must name a PostgreSQL; see docs/testing.md")
}

pub struct World {
    _root: tempfile::TempDir,
    pub home: PathBuf,
    pub palace: PathBuf,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl World {
    /// With the models that a new palace may get, and unable to download any.
    pub fn new() -> Self {
        install(&encoder::MINILM);
        install(&encoder::MULTILINGUAL);
        Self::without_model().with("XDG_CACHE_HOME", CACHE.to_str().unwrap())
    }

    pub fn without_model() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = disk::resolve(root.path());
        let world = Self {
            _root: root,
            palace: home.join(".config/mempalace/palace"),
            home,
            variables: Vec::new(),
        };
        let world = world.with("HF_HUB_OFFLINE", "1").with("TZ", "UTC");
        match std::env::var("MEMPALACE_TEST_BACKEND").as_deref() {
            Ok("pgvector") => world.on_postgres(&test_dsn()),
            _ => world,
        }
    }

    /// Even when the suite runs on PostgreSQL: for a test of the palace's own files.
    pub fn on_sqlite(mut self) -> Self {
        self.variables.retain(|(name, _)| !names_postgres(name));
        self
    }

    /// In a new namespace.
    pub fn on_postgres(self, dsn: &str) -> Self {
        let world = self
            .on_sqlite()
            .with("MEMPALACE_BACKEND", "pgvector")
            .with("MEMPALACE_PGVECTOR_DSN", dsn);
        world.with(NAMESPACE, &format!("test_{:x}", fastrand::u64(..)))
    }

    /// Another machine that uses the same palace in PostgreSQL.
    pub fn beside(self, other: &Self) -> Self {
        let shared = other
            .variables
            .iter()
            .filter(|(name, _)| names_postgres(name));
        shared.fold(self.on_sqlite(), |world, (name, value)| {
            world.with(name, value)
        })
    }

    pub fn schema(&self) -> String {
        format!("mempalace_{}", self.variable(NAMESPACE).unwrap())
    }

    pub fn is_on_postgres(&self) -> bool {
        self.variable(NAMESPACE).is_some()
    }

    /// SQLite's file, or every row in PostgreSQL as text.
    pub fn contents(&self) -> Vec<u8> {
        let Some(dsn) = self.variable("MEMPALACE_PGVECTOR_DSN") else {
            return std::fs::read(self.palace.join("palace.sqlite3")).unwrap();
        };
        let sql = "SELECT string_agg(query_to_xml(format('TABLE %I.%I', schemaname, tablename),
                       true, false, '')::text, ''
                   ORDER BY tablename) FROM pg_tables WHERE schemaname = $1";
        let row = postgres::Client::connect(dsn, postgres::NoTls)
            .unwrap()
            .query_one(sql, &[&self.schema()])
            .unwrap();
        row.get::<_, Option<String>>(0).unwrap_or_default().into()
    }

    /// Its palace through the library, with no model.
    pub fn open(&self) -> Palace {
        let dsn = self
            .variable("MEMPALACE_BACKEND")
            .and(self.variable("MEMPALACE_PGVECTOR_DSN"));
        let postgres = dsn.map(|dsn| Address::new(dsn, self.variable(NAMESPACE), None).unwrap());
        Palace::new(Settings {
            postgres,
            ..Settings::isolated(self.palace.clone(), self.home.join("no models"))
        })
    }

    fn variable(&self, wanted: &str) -> Option<&str> {
        self.variables
            .iter()
            .rfind(|(name, _)| name == wanted)
            .map(|(_, value)| value.as_str())
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.into(), value.into()));
        self
    }

    /// Writes a file under the home folder, which is also the programs' working directory.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        // This gives it the platform's own separators.
        let path = PathBuf::from_iter(self.home.join(path).components());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&self.home)
            .env_clear()
            .stdin(Stdio::null());
        command.envs(
            ["PATH", "PATHEXT", "SYSTEMROOT"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home)
            .envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(CLI, arguments).output().unwrap().into()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.code, 0, "{arguments:?}: {output:?}");
        output.out
    }

    /// The same with `--json`, parsed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// The texts of the hits, best first.
    #[track_caller]
    pub fn search(&self, query: &str) -> Vec<String> {
        strings(&self.json(&["search", query])["results"], "text")
    }

    pub fn server(&self) -> Server {
        Server::start(self.command(MCP, &[]))
    }

    /// The text of every drawer, sorted.
    pub fn texts(&self) -> Vec<String> {
        let mut server = self.server();
        let mut ids = Vec::new();
        while let page @ [_, ..] = &strings(
            &server.call("list_drawers", json!({"limit": 100, "offset": ids.len()}))["drawers"],
            "drawer_id",
        )[..]
        {
            ids.extend_from_slice(page);
        }
        let drawers = ids
            .iter()
            .map(|id| server.call("get_drawer", json!({"drawer_id": id})));
        let mut texts = strings(&drawers.collect(), "content");
        texts.sort();
        texts
    }
}

fn names_postgres(variable: &str) -> bool {
    variable == "MEMPALACE_BACKEND" || variable.starts_with("MEMPALACE_PGVECTOR_")
}

/// The string under `key` in each object of a list.
#[track_caller]
pub fn strings(list: &Value, key: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_str().unwrap().to_owned())
        .collect()
}

/// An MCP server on pipes. It is killed when dropped.
pub struct Server {
    pub child: Child,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

impl Server {
    pub fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
            last_id: 0,
        }
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        self.child
            .stdin
            .as_ref()
            .unwrap()
            .write_all(&[line.as_ref(), b"\n"].concat())
            .unwrap();
    }

    /// The next message, or null once the server has closed its output.
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        if line.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&line).unwrap()
        }
    }

    /// Sends a request without waiting, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
                .to_string(),
        );
        self.last_id
    }

    /// The whole reply.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        std::iter::repeat_with(|| self.receive())
            .find(|reply| reply.is_null() || reply["id"] == id)
            .unwrap()
    }

    /// The whole reply of the tool `mempalace_<tool>`.
    pub fn attempt(&mut self, tool: &str, arguments: Value) -> Value {
        self.request(
            "tools/call",
            json!({"name": format!("mempalace_{tool}"), "arguments": arguments}),
        )
    }

    /// The payload of a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.attempt(tool, arguments);
        assert!(
            reply["result"].is_object() && reply["result"]["isError"] != true,
            "{tool}: {reply}"
        );
        payload(&reply)
    }

    /// The payload of a call that must fail as a result.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.attempt(tool, arguments);
        assert_eq!(reply["result"]["isError"], true, "{tool}: {reply}");
        payload(&reply)
    }

    /// Files a note in `notes/general`, and returns its id.
    #[track_caller]
    pub fn add(&mut self, text: &str) -> String {
        let added = self.call(
            "add_drawer",
            json!({"wing": "notes", "room": "general", "content": text}),
        );
        added["drawer_id"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
pub fn payload(reply: &Value) -> Value {
    serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// One line of a Claude Code transcript. `number` makes its UUID.
pub fn transcript_line(session: &str, number: u32, role: &str, time: &str, text: &str) -> String {
    let line = json!({
        "type": role,
        "uuid": format!("00000000-0000-4000-8000-{number:012}"),
        "sessionId": session,
        "timestamp": time,
        "cwd": BILLING,
        "gitBranch": "main",
        "message": {"role": role, "content": text},
    });
    format!("{line}\n")
}

/// The same lines of a transcript, said in `folder` and not in [`BILLING`].
pub fn said_in(folder: impl AsRef<Path>, lines: &str) -> String {
    let [old, new] = [json!(BILLING), json!(folder.as_ref())].map(|path| path.to_string());
    lines.replace(&old, &new)
}
