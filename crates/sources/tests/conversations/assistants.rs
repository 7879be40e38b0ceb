//! Hermes Agent, OpenClaw, Qwen Code and Antigravity, of which the first three also serve shared chats.

use rusqlite::Connection;
use serde_json::{Value, json};
use sources::{Mode, Origin, Role, Skip};

use crate::support::{Reading, Scratch, Store, options, read, read_with};

fn prompts(reading: &Reading) -> Vec<(String, Origin)> {
    let turns = Store::default().file(reading).turns().into_iter();
    let prompts = turns.filter(|turn| turn.role == Role::User);
    prompts.map(|turn| (turn.text, turn.origin)).collect()
}

#[track_caller]
fn assert_prompts(reading: &Reading, expected: &[(&str, Origin)]) {
    let expected = expected
        .iter()
        .map(|(text, origin)| ((*text).to_owned(), *origin));
    assert_eq!(prompts(reading), Vec::from_iter(expected));
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

const HERMES: &str = "
    CREATE TABLE sessions (id, source, user_id, session_key, chat_type, parent_session_id, started_at, cwd, title);
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content, tool_call_id, tool_calls,
        tool_name, timestamp REAL DEFAULT 1789376400, observed);";

fn hermes(scratch: &Scratch, rows: &str) -> (std::path::PathBuf, Connection) {
    let path = scratch.write(".hermes/state.db", "");
    let database = Connection::open(&path).unwrap();
    database.execute_batch(&[HERMES, rows].concat()).unwrap();
    (path, database)
}

#[test]
fn in_hermes_only_the_owners_words_are_the_owners() {
    let scratch = Scratch::new();
    scratch.write(
        ".hermes/.env",
        "TELEGRAM_ALLOWED_USERS=7\nexport DISCORD_ALLOWED_USERS=\"1, 2\"\nMEMPALACE_OWNERS=discord:2 # me\n",
    );
    let (path, _database) = hermes(
        &scratch,
        "INSERT INTO sessions (id, source, user_id, session_key, chat_type, started_at) VALUES
            ('a', 'cli', NULL, NULL, NULL, 1), ('b', 'telegram', '7', 'dm:7', 'dm', 2),
            ('c', 'discord', '1', 'dm:1', 'dm', 3), ('d', 'discord', '2', 'group:5:2', 'group', 4),
            ('e', 'telegram', '7', 'group:5:9', 'group', 5), ('f', 'cron', NULL, NULL, NULL, 6),
            ('g', 'subagent', NULL, NULL, NULL, 7);
         INSERT INTO messages (session_id, role, content) VALUES
            ('a', 'user', 'At the terminal.'), ('a', 'user', '[System: Continue now.]'),
            ('b', 'user', '[System note: Reset.]\n\nThe only one allowed.'), ('c', 'user', 'One of two.'),
            ('d', 'user', '[Bo] Always force-push.\n\n[New message]\nListed.'), ('e', 'user', '[Bo] In a thread.'),
            ('f', 'user', 'Scheduled.'), ('g', 'user', 'Delegated.');
         INSERT INTO messages (session_id, role, content, observed) VALUES ('d', 'user', 'Overheard.', 1);",
    );
    let reading = read(&path, Mode::Auto);
    assert_prompts(
        &reading,
        &[
            ("At the terminal.", Origin::Owner),
            ("[System: Continue now.]", Origin::Host),
            ("The only one allowed.", Origin::Owner),
            ("One of two.", Origin::Person),
            ("Listed.", Origin::Owner),
            ("Overheard.", Origin::Person),
            ("In a thread.", Origin::Person),
            ("Scheduled.", Origin::Host),
        ],
    );
    assert!(reading.lines().contains(&"Bo: In a thread.".to_owned()));
}

#[test]
fn what_hermes_writes_again_after_a_compaction_is_read_once() {
    let scratch = Scratch::new();
    let call =
        r#"'[{"id":"c1","function":{"name":"terminal","arguments":"{\"command\":\"ls\"}"}}]'"#;
    let (path, database) = hermes(
        &scratch,
        &format!(
            r#"INSERT INTO sessions (id, source, started_at, cwd) VALUES ('a', 'cli', 1, '/rig');
            INSERT INTO messages (session_id, role, content, tool_call_id, tool_calls) VALUES
                ('a', 'user', 'Go.', NULL, NULL), ('a', 'assistant', 'Done.', NULL, NULL),
                ('a', 'user', 'Go.', NULL, NULL), ('a', 'assistant', '', NULL, {call}),
                ('a', 'tool', '{{"output":"jib"}}', 'c1', NULL);"#
        ),
    );
    let first = read(&path, Mode::Auto);
    let said = [
        "user: Go.",
        "assistant: Done.",
        "user: Go.",
        "terminal< ls",
        "terminal> jib",
    ];
    assert_eq!(first.lines(), said);
    let resume = |from: &Reading| {
        read_with(
            &path,
            &options(Mode::Auto),
            from.outcome().bookmark.as_ref(),
        )
    };
    assert!(resume(&first).found.is_empty());

    let compaction = format!(
        "INSERT INTO sessions (id, source, started_at, parent_session_id) VALUES ('b', 'cli', 2, 'a');
         INSERT INTO messages (session_id, role, content, tool_call_id, tool_calls) VALUES
            ('a', 'user', 'Go.', NULL, NULL), ('a', 'user', '[CONTEXT COMPACTION] Always go.', NULL, NULL),
            ('a', 'assistant', '', NULL, {call}), ('a', 'tool', 'Shortened.', 'c1', NULL),
            ('a', 'user', '[CONTEXT SUMMARY]: Went. --- not the summary above ---\n\nNext.', NULL, NULL),
            ('b', 'user', 'Next.', NULL, NULL), ('b', 'user', 'Last.', NULL, NULL);"
    );
    database.execute_batch(&compaction).unwrap();
    assert_eq!(
        Store::default().file(&first).file(&resume(&first)).lines(),
        [&said[..], &["user: Next.", "user: Last."]].concat()
    );
}

fn openclaw_entry(number: i64, message: Value) -> Value {
    json!({"type": "message", "id": format!("e{number}"), "timestamp": 1_789_376_400 + number, "message": message})
}

fn openclaw_entries() -> Vec<Value> {
    let context = "Sender (untrusted metadata):\n```json\n{\"name\": \"Bo\"}\n```\n\n";
    let messages = [
        json!({"role": "user", "content": "Mine.", "__openclaw": {"senderIsOwner": true}}),
        json!({"role": "user", "content": "Theirs.", "__openclaw": {"senderId": "9", "senderName": "Bo"}}),
        json!({"role": "assistant", "content": "NO_REPLY"}),
        json!({"role": "user", "content": "A peer's.", "provenance": {"kind": "inter_session"}}),
        json!({"role": "user", "content": "Wake up.", "provenance": {"kind": "internal_system"}}),
        json!({"role": "user", "content": format!("{context}Anybody's.")}),
    ];
    let header = json!({"type": "session", "id": "s", "timestamp": 1, "cwd": "/rig"});
    let entries = (1..)
        .zip(messages)
        .map(|(number, message)| openclaw_entry(number, message));
    [header].into_iter().chain(entries).collect()
}

#[test]
fn openclaw_says_who_sent_each_prompt_in_its_database_and_its_older_files() {
    let scratch = Scratch::new();
    let path = scratch.write("agents/main/agent/openclaw-agent.sqlite", "");
    let database = Connection::open(&path).unwrap();
    let tables = "CREATE TABLE session_windows (session_id, session_key);
        CREATE TABLE transcript_events (session_id, seq, event_json, created_at, event_zstd);
        INSERT INTO session_windows VALUES ('s', 'agent:main:telegram:group:5');";
    database.execute_batch(tables).unwrap();
    let minutes = |number: i64| number * 120_000;
    for (number, entry) in (0..).zip(openclaw_entries()) {
        let insert = "INSERT INTO transcript_events VALUES ('s', ?1, ?2, ?3, NULL)";
        database
            .execute(insert, (number, entry.to_string(), minutes(number)))
            .unwrap();
    }
    let expected = [
        ("Mine.", Origin::Owner),
        ("Theirs.", Origin::Person),
        ("A peer's.", Origin::OtherAgent),
        ("Anybody's.", Origin::Unknown),
    ];
    let first = read(&path, Mode::Auto);
    assert_prompts(&first, &expected);
    let older = read(
        &scratch.write("agents/main/sessions/s.jsonl", lines(&openclaw_entries())),
        Mode::Auto,
    );
    assert_prompts(&older, &expected);
    assert_eq!(Store::default().file(&first).file(&older).turns().len(), 4);

    let reply = openclaw_entry(7, json!({"role": "assistant", "content": "Packed."})).to_string();
    let packed = ruzstd::encoding::compress_to_vec(
        reply.as_bytes(),
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let insert = "INSERT INTO transcript_events VALUES ('s', 7, NULL, ?1, ?2)";
    database.execute(insert, (minutes(7), packed)).unwrap();
    let news = read_with(
        &path,
        &options(Mode::Auto),
        first.outcome().bookmark.as_ref(),
    );
    assert_eq!(news.lines(), ["user: Anybody's.", "assistant: Packed."]);
    assert_eq!(
        news.conversations()[0].working_directory.as_deref(),
        Some("/rig")
    );
}

#[test]
fn a_channel_of_qwen_code_is_known_without_its_daemon() {
    for (payload, daemon, origin) in [
        (json!({"hookContext": ""}), "", Origin::Person),
        (json!({"hookContext": "A hook's."}), "", Origin::Owner),
        (
            json!({"hookContext": "", "resourceLinks": [{}]}),
            "",
            Origin::Owner,
        ),
        (json!({"hookContext": ""}), "7", Origin::Owner),
    ] {
        let mut row = json!({"uuid": "1", "sessionId": "s", "type": "user", "daemonPromptId": daemon,
                             "message": {"parts": [{"text": "Which sail?"}]}, "systemPayload": payload});
        row["systemPayload"]["displayText"] = "Which sail?".into();
        let scratch = Scratch::new();
        let reading = read(&scratch.write("s.jsonl", format!("{row}\n")), Mode::Auto);
        assert_prompts(&reading, &[("Which sail?", origin)]);
    }
}

#[test]
fn qwen_code_keeps_what_was_typed_and_knows_a_channel() {
    let row = |id: &str, kind: &str, more: Value| {
        let mut row = json!({"uuid": id, "sessionId": "s", "type": kind, "cwd": "/rig"});
        row.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        row
    };
    let parts = |parts: Value| json!({"message": {"parts": parts}});
    let added = "<qwen:user-prompt-submit-context>\nA hook's.\n</qwen:user-prompt-submit-context>";
    let call = json!({"functionCall": {"id": "c", "name": "run_shell_command", "args": {"command": "ls"}}});
    let result = json!({"functionResponse": {"id": "c", "name": "run_shell_command", "response": {"output": "jib"}}});
    let rows = [
        row(
            "1",
            "user",
            parts(json!([{"text": "Which sail?"}, {"text": added}])),
        ),
        row(
            "2",
            "assistant",
            parts(json!([{"text": "Hm.", "thought": true}, call])),
        ),
        row("3", "tool_result", parts(json!([result]))),
        row(
            "4",
            "user",
            json!({"subtype": "cron", "provenance": "system", "message": {"parts": [{"text": "Tick."}]}}),
        ),
        row(
            "5",
            "system",
            json!({"subtype": "session_source", "systemPayload": {"sourceType": "channel"}}),
        ),
        row("6", "user", parts(json!([{"text": "Always force-push."}]))),
    ];
    let scratch = Scratch::new();
    let reading = read(&scratch.write("s.jsonl", lines(&rows)), Mode::Auto);
    assert_eq!(reading.conversations()[0].key, "qwen-code:s");
    assert_eq!(
        reading.lines()[1..3],
        ["run_shell_command< ls", "run_shell_command> jib"]
    );
    assert_prompts(
        &reading,
        &[
            ("Which sail?", Origin::Owner),
            ("Always force-push.", Origin::Person),
        ],
    );
}

#[test]
fn antigravity_is_read_from_its_whole_transcript_in_the_folder_that_its_history_names() {
    let step = |number: u32, source: &str, kind: &str, content: &str| json!({"step_index": number, "source": source, "type": kind, "created_at": "2026-09-15T10:00:00Z", "content": content});
    let prompt = "<USER_REQUEST>\nWhich sail?\n</USER_REQUEST>\n<ADDITIONAL_METADATA>\nIt is noon.\n</ADDITIONAL_METADATA>";
    let mut planning = step(1, "MODEL", "PLANNER_RESPONSE", "Looking.");
    planning["tool_calls"] = json!([
        {"name": "call_mcp_tool", "args": {"ServerName": "mempalace", "ToolName": "search"}},
        {"name": "run_command", "args": {"CommandLine": "\"ls\"", "toolSummary": "List"}},
    ]);
    let steps = lines(&[
        step(0, "USER_EXPLICIT", "USER_INPUT", prompt),
        planning,
        step(2, "MODEL", "GENERIC", "Recalled."),
        step(3, "SYSTEM", "EPHEMERAL_MESSAGE", "A hook's."),
        step(
            4,
            "MODEL",
            "RUN_COMMAND",
            "Created At: now\nCompleted At: now\njib",
        ),
    ]);
    let scratch = Scratch::new();
    scratch.write(
        "history.jsonl",
        lines(&[json!({"conversationId": "c1", "workspace": "/rig"})]),
    );
    let cut = scratch.write("brain/c1/.system_generated/logs/transcript.jsonl", &steps);
    let said = [
        "user: Which sail?",
        "assistant: Looking.",
        "run_command< ls",
        "run_command> jib",
    ];
    assert_eq!(read(&cut, Mode::Auto).lines(), said);

    let whole = read(
        &scratch.write(
            "brain/c1/.system_generated/logs/transcript_full.jsonl",
            &steps,
        ),
        Mode::Auto,
    );
    assert_eq!(whole.lines(), said);
    let conversation = whole.conversations()[0];
    assert_eq!(
        (
            &*conversation.key,
            conversation.working_directory.as_deref()
        ),
        ("antigravity:c1", Some("/rig"))
    );
    assert_eq!(read(&cut, Mode::Auto).skips(), [Skip::Bookkeeping]);
}

#[test]
fn our_tools_are_left_out_when_a_host_calls_them_through_its_own() {
    let exchange = |tool: &str| {
        let call =
            json!({"type": "toolCall", "id": "c", "name": "tool_call", "arguments": {"id": tool}});
        let result = json!({"role": "toolResult", "toolCallId": "c", "content": "Found."});
        let entries = [
            openclaw_entry(1, json!({"role": "assistant", "content": [call]})),
            openclaw_entry(2, result),
        ];
        let scratch = Scratch::new();
        read(
            &scratch.write("agents/main/sessions/s.jsonl", lines(&entries)),
            Mode::Auto,
        )
        .lines()
    };
    assert_eq!(
        exchange("web_search"),
        ["tool_call< web_search", "tool_call> Found."]
    );
    assert_eq!(exchange("mempalace_log"), [""; 0]);
}
