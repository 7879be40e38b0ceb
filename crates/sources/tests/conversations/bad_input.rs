//! Damage costs only what is damaged.

use std::fs;

use serde_json::Value;
use sources::{Mode, ReadError, Skip};

use crate::support::{Scratch, files_under, prompt_row, read, sample};

fn prompt_with_raw(content: &[u8]) -> Vec<u8> {
    [
        br#"{"type":"user","sessionId":"s","message":{"content":""#,
        content,
        b"\"}}\n",
    ]
    .concat()
}

#[test]
fn an_odd_line_costs_that_line_and_is_counted() {
    let scratch = Scratch::new();
    let deep = format!(r#"{{"message":{{"content":{}"#, "[".repeat(50_000));
    for odd in [
        "{\"type\":\"user\",\"message\":{\"content\":\"torn",
        "plain words",
        "[1, 2]",
        "null",
        "[",
        &deep,
    ] {
        for at in 0..3 {
            let mut lines = vec![prompt_row(1, "one"), prompt_row(2, "two")];
            lines.insert(at, format!("{odd}\n"));
            let reading = read(&scratch.write("a.jsonl", lines.concat()), Mode::Auto);
            assert_eq!(
                reading.lines(),
                ["user: one", "user: two"],
                "{odd:.20} at {at}"
            );
            assert_eq!(reading.outcome().bad_lines, 1);
        }
    }
}

#[test]
fn text_survives_what_a_strict_parser_refuses() {
    let scratch = Scratch::new();
    let texts: [(&[u8], &str); 4] = [
        (
            br"a\ud83d b\ude80 \ud83d\ud83d\ude80",
            "a\u{fffd} b\u{fffd} \u{fffd}🚀",
        ),
        (
            br"a\u0000b \\u0000 \\\ud83d",
            "a\u{fffd}b \\u0000 \\\u{fffd}",
        ),
        (b"caf\xc3\xa9 cut \xe2\x82", "café cut \u{fffd}"),
        (br#"odd fields","model":7,"id":[{}],"x":"y"#, "odd fields"),
    ];
    for (raw, text) in texts {
        assert_eq!(
            read(&scratch.write("a.jsonl", prompt_with_raw(raw)), Mode::Auto).lines(),
            [format!("user: {text}")]
        );
    }
}

#[test]
fn a_file_saved_another_way_gives_the_same_turns() {
    let scratch = Scratch::new();
    for path in files_under(&sample("formats"))
        .into_iter()
        .filter(|path| !path.ends_with("plain_transcript.md"))
    {
        let text = fs::read_to_string(&path).unwrap();
        let values = serde_json::Deserializer::from_str(&text)
            .into_iter::<Value>()
            .map_while(Result::ok);
        let indented: String = values.map(|value| format!("{value:#}\n")).collect();
        let utf16: Vec<u8> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for variant in [
            format!("\u{feff}\n{text}").into_bytes(),
            text.replace('\n', "\r\n").into_bytes(),
            indented.into_bytes(),
            utf16,
        ] {
            let saved = scratch.write(path.file_name().unwrap(), variant);
            assert_eq!(
                read(&saved, Mode::Auto).found,
                read(&path, Mode::Auto).found,
                "{path:?}"
            );
        }
    }
}

#[test]
fn an_odd_conversation_costs_only_itself() {
    let scratch = Scratch::new();
    let good = fs::read_to_string(sample("formats/chatgpt_single.json")).unwrap();
    let export = format!(r#"[{{"mapping": oops}}, 7, {{"title":[],"mapping":"none"}}, {good}]"#);
    let reading = read(&scratch.write("conversations.json", &export), Mode::Auto);
    assert_eq!((reading.lines().len(), reading.outcome().bad_lines), (4, 2));
    assert_eq!(
        read(
            &scratch.write(
                "all.json",
                format!(r#"{{"conversations": [{good}], "v": 1}}"#)
            ),
            Mode::Auto
        )
        .lines()
        .len(),
        4
    );
}

#[test]
fn a_tree_with_a_broken_or_circular_link_keeps_every_turn() {
    let scratch = Scratch::new();
    for parent in ["gone", "c"] {
        let node = |parent: &str, time: u32, text: &str| {
            let message = serde_json::json!({"author": {"role": "user"}, "create_time": time, "content": {"parts": [text]}});
            serde_json::json!({"parent": parent, "message": message})
        };
        let nodes = serde_json::json!({"c": node("b", 3, "three"), "a": node("", 1, "one"), "b": node(parent, 2, "two")});
        let path = scratch.write(
            "a.json",
            format!(r#"{{"mapping":{nodes},"current_node":"c"}}"#),
        );
        assert_eq!(
            read(&path, Mode::Auto).lines(),
            ["user: one", "user: two", "user: three"]
        );
    }
}

#[test]
fn an_export_that_is_cut_off_gives_what_is_whole_and_then_fails() {
    let scratch = Scratch::new();
    let export = fs::read(sample("formats/chatgpt_export.json")).unwrap();
    for (length, turns) in [(export.len() - 200, 2), (200, 0)] {
        let reading = read(
            &scratch.write("conversations.json", &export[..length]),
            Mode::Conversations,
        );
        assert_eq!(reading.lines().len(), turns);
        assert!(matches!(reading.result, Err(ReadError::CutOff)));
    }
}

#[test]
fn a_binary_payload_in_tool_output_is_left_out() {
    let scratch = Scratch::new();
    let payload = "QUJD".repeat(100);
    let messages = format!(
        r#"[{{"role":"user","content":"Draw"}},{{"role":"tool","name":"paint","content":"<data:image/png;base64,{payload}> done"}}]"#
    );
    let lines = read(&scratch.write("a.json", messages), Mode::Conversations).lines();
    assert_eq!(
        lines,
        ["user: Draw", "paint> <data:image/png;base64,> done"]
    );
}

#[test]
fn a_missing_file_is_an_error_and_a_folder_is_skipped() {
    let scratch = Scratch::new();
    assert!(matches!(
        read(&scratch.0.path().join("none"), Mode::Auto).result,
        Err(ReadError::Io(_))
    ));
    assert_eq!(
        read(scratch.0.path(), Mode::Auto).skips(),
        [Skip::NotRegular]
    );
}

/// `MEMPALACE_TEST_MUTATIONS` sets how many changes are tried for each sample.
#[test]
fn damage_to_an_export_never_makes_a_reader_panic() {
    const TOKENS: &str = r"\ue200 \ue201 \ue202 \ue200cite\ue202 \ue200entity\ue202[ 【 † 】 < > | <@ <!date^ &amp; ``` é 潮 😀 \ud83d \n \u001b[ data:;base64, 99999999999999999999 -1 0";
    let tokens = Vec::from_iter(TOKENS.split(' '));
    let rounds = std::env::var("MEMPALACE_TEST_MUTATIONS").map_or(25, |it| it.parse().unwrap());
    let scratch = Scratch::new();
    for name in [
        "chatgpt-citation-marks/input/conversations.json",
        "chatgpt-file-citation-marks/input/conversations.json",
        "chatgpt-deep-research/input/conversations.json",
        "claude-ai-paste-and-artifact/input/conversations.json",
        "slack-blocks-and-forwards/input/ops/2026-10-05.json",
        "slack-export/input/ops/2026-09-14.json",
    ] {
        let whole = fs::read(sample("cases").join(name)).unwrap();
        let mut with_turns = 0;
        for seed in 0..rounds {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..6) {
                // A word or a number is replaced, so that the JSON often stays whole.
                let mut at = random.usize(..bytes.len());
                at += (bytes[at..].iter().position(u8::is_ascii_alphanumeric)).unwrap_or(0);
                let word = bytes[at..]
                    .iter()
                    .take_while(|it| it.is_ascii_alphanumeric());
                let end = at + word.take(random.usize(..8)).count();
                bytes.splice(at..end, tokens[random.usize(..tokens.len())].bytes());
            }
            let reading = read(&scratch.write("export.json", bytes), Mode::Conversations);
            with_turns += usize::from(!reading.conversations().is_empty());
        }
        assert!(with_turns > 0, "no damaged {name} was read");
    }
}

#[test]
fn a_record_that_was_appended_to_a_torn_line_is_read() {
    let scratch = Scratch::new();
    let torn = prompt_row(2, "lost");
    let appended = prompt_row(3, r#"a "}" and a \ stay"#);
    for length in 1..torn.trim_end().len() {
        let text = [&prompt_row(1, "one"), &torn[..length], &appended].concat();
        let reading = read(&scratch.write("a.jsonl", text), Mode::Auto);
        assert_eq!(
            reading.lines(),
            ["user: one", r#"user: a "}" and a \ stay"#]
        );
        assert_eq!(reading.outcome().bad_lines, 1);
    }
}

#[test]
fn an_exports_message_of_an_unknown_kind_is_counted() {
    let scratch = Scratch::new();
    for (name, export) in [
        (
            "conversations.json",
            r#"[{"id": "c", "current_node": "b", "mapping": {
                "a": {"message": {"author": {"role": "user"}, "content": {"parts": ["one"]}}},
                "b": {"parent": "a", "message": {"author": {"role": "seer"}, "content": {"parts": ["two"]}}}}}]"#,
        ),
        (
            "conversations.json",
            r#"[{"uuid": "c", "chat_messages": [
                {"sender": "human", "text": "one"}, {"sender": "seer", "text": "two"}]}]"#,
        ),
        (
            "general/2026-03-01.json",
            r#"[{"type": "message", "user": "U1", "ts": "1.0", "text": "one"},
                {"type": "omen", "user": "U1", "ts": "2.0", "text": "two"}]"#,
        ),
    ] {
        let reading = read(&scratch.write(name, export), Mode::Auto);
        let counts = (reading.lines().len(), reading.outcome().bad_lines);
        assert_eq!(counts, (1, 1), "{export}");
    }
}
