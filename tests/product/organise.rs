//! Splitting and renaming wings, sorting rooms, normalising facts, and the audit.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::chat::{MockChat, response};
use crate::world::{CLI, Output, World, said_in, strings, transcript_line};

const NOON: &str = "2026-03-10T12:00:00Z";
const KEY: &str = "sk-very-secret";
const BREAD: [&str; 4] = [
    "Knead the bread dough for ten minutes, then let it rise overnight.",
    "Sourdough bread needs a lively starter and strong flour.",
    "Bake the bread in a hot oven until the crust is brown.",
    "Rye flour makes a dense loaf of bread that keeps for a week.",
];
const BICYCLE: [&str; 4] = [
    "Oil the bicycle chain after every wet ride.",
    "The rear brake of the bicycle squeals, so its pads need replacing.",
    "Pump the bicycle tyres to five bar before a long ride.",
    "A bent derailleur makes the bicycle skip gears on hills.",
];

/// A wing `home` with a file for each sentence, all in `general`.
fn home(world: World) -> World {
    BREAD
        .iter()
        .chain(&BICYCLE)
        .enumerate()
        .for_each(|(at, text)| drop(world.write(format!("home/{at}.md"), text)));
    world.ok(&["mine", "home"]);
    world
}

fn plan(world: &World, name: &str) -> Value {
    serde_json::from_slice(&fs::read(world.palace.join(name)).unwrap()).unwrap()
}

fn wings(world: &World) -> Value {
    let wings = world.json(&["status"])["wings"]
        .as_object()
        .unwrap()
        .clone();
    let total = |rooms: Value| {
        rooms
            .as_object()
            .unwrap()
            .values()
            .map(|count| count.as_u64().unwrap())
            .sum::<u64>()
    };
    wings
        .into_iter()
        .map(|(wing, rooms)| (wing, total(rooms)))
        .collect()
}

/// Through the index, which must have followed the move.
fn found_in(world: &World, flag: &str, name: &str) -> BTreeSet<String> {
    let answer = world.json(&[
        "search",
        "bread bicycle invoice apple",
        flag,
        name,
        "--results",
        "20",
    ]);
    strings(&answer["results"], "text").into_iter().collect()
}

fn set(texts: &[&str]) -> BTreeSet<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

fn turn(project: &str, number: u32, text: &str) -> String {
    let line = transcript_line(project, number, "user", NOON, text);
    said_in(format!("/home/ines/{project}"), &line)
}

#[test]
fn clustering_finds_the_topics_and_names_them_by_their_words() {
    let world = home(World::new());
    assert_eq!(
        world
            .run(&["rooms", "apply", "--wing", "home", "--yes"])
            .code,
        1
    );
    let proposal = world.ok(&["rooms", "propose", "--wing", "home"]);
    assert_eq!(world.ok(&["rooms", "propose", "--wing", "home"]), proposal);
    let names = strings(&plan(&world, "rooms/home.json")["rooms"], "name");
    let named = |word: &str| {
        names
            .iter()
            .find(|name| name.starts_with(word))
            .unwrap_or_else(|| panic!("{names:?}"))
    };

    assert!(
        world
            .ok(&["rooms", "apply", "--wing", "home", "--show", "1"])
            .contains("Add --yes to move 8 drawers")
    );
    assert!(
        world
            .ok(&[
                "rooms",
                "apply",
                "--wing",
                "home",
                "--yes",
                "--threshold",
                "1"
            ])
            .contains("Moved 0")
    );
    assert!(
        world
            .ok(&[
                "rooms", "apply", "--wing", "home", "--yes", "--from", "other"
            ])
            .contains("Moved 0")
    );
    world.ok(&["rooms", "apply", "--wing", "home", "--yes"]);
    assert_eq!(found_in(&world, "--room", named("bread")), set(&BREAD));
    assert_eq!(found_in(&world, "--room", named("bicycle")), set(&BICYCLE));
    assert!(
        world
            .run(&["rooms", "propose", "--wing", "hom"])
            .err
            .contains("Did you mean \"home\"?")
    );
}

#[test]
fn sorted_sections_keep_their_room_and_still_follow_their_files() {
    let world = home(World::new());
    let rooms = json!({"wing": "home", "rooms": [{"name": "baking", "description": "bread and flour"}, {"name": "bicycle"}]});
    world.write(world.palace.join("rooms/home.json"), rooms.to_string());
    world.ok(&[
        "rooms",
        "apply",
        "--wing",
        "home",
        "--yes",
        "--threshold",
        "0",
    ]);
    let edited = "Knead the bread dough for twenty minutes.";
    world.write("home/0.md", edited);
    world.write("home/1.md", BREAD[1]);
    fs::remove_file(world.home.join("home/2.md")).unwrap();
    world.ok(&["mine", "home", "--wing", "house"]);
    world.ok(&["sync", "home", "--apply"]);
    assert_eq!(
        world.json(&["status"])["wings"],
        json!({"house": {"baking": 3, "bicycle": 4}})
    );
    assert_eq!(
        found_in(&world, "--room", "baking"),
        set(&[edited, BREAD[1], BREAD[3]])
    );
}

#[test]
fn a_split_follows_the_edited_plan_and_outlasts_the_next_mine() {
    let world = World::new();
    let invoice = "The invoice is sent on Monday.";
    let apple = "The apple harvest is late.";
    world.write("chats/a.jsonl", turn("billing", 1, invoice));
    world.write("chats/b.jsonl", turn("orchard", 2, apple));
    world.write("kitchen/loaf.md", BREAD[0]);
    let mine =
        || ["chats", "kitchen"].map(|folder| world.ok(&["mine", folder, "--wing", "all/of it"]));
    mine();
    assert_eq!(
        world
            .run(&["wings", "split", "--wing", "all/of it", "--yes"])
            .code,
        1
    );
    assert_eq!(
        world.json(&["audit"])["naming"]["mixed_wings"][0]["projects"],
        3
    );
    world.ok(&["wings", "split", "--wing", "all/of it"]);
    assert_eq!(wings(&world), json!({"all/of it": 3}));

    let mut edited = plan(&world, "wings/split-all%2Fof it.json");
    edited["projects"]["/home/ines/orchard"]["target"] = json!("trees");
    world.write(
        world.palace.join("wings/split-all%2Fof it.json"),
        edited.to_string(),
    );
    assert!(
        world
            .ok(&["wings", "split", "--wing", "all/of it", "--yes"])
            .contains("Moved 3 drawers")
    );
    assert!(
        world
            .ok(&["wings", "split", "--wing", "all/of it", "--yes"])
            .contains("Moved 0 drawers")
    );
    assert_eq!(found_in(&world, "--wing", "trees"), set(&[apple]));

    world.write(
        "chats/a.jsonl",
        turn("billing", 1, invoice) + &turn("billing", 3, "And a reminder on Friday."),
    );
    world.write("chats/c.jsonl", turn("garage", 4, BICYCLE[0]));
    world.write("kitchen/loaf.md", BREAD[1]);
    world.write("kitchen/rye.md", BREAD[3]);
    mine();
    assert_eq!(
        wings(&world),
        json!({"all/of it": 1, "billing": 2, "kitchen": 2, "trees": 1})
    );
}

#[test]
fn a_plan_of_3_11_splits_a_wing_of_many_batches_with_its_notes_staying() {
    let world = World::without_model();
    world.write(
        "a.jsonl",
        (0..1200)
            .map(|n| turn("billing", n, &format!("Invoice {n} is paid.")))
            .collect::<String>(),
    );
    world.ok(&["mine", "a.jsonl", "--wing", "chats"]);
    world.ok(&["add", "A note.", "--wing", "chats"]);
    let plan = json!({"wing": "chats", "projects": {"-home-ines-billing": {"target": "money"}}});
    world.write(
        world.palace.join("wings/split-chats.json"),
        plan.to_string(),
    );
    world.ok(&["wings", "split", "--wing", "chats", "--yes"]);
    assert_eq!(wings(&world), json!({"chats": 1, "money": 1200}));
    assert_eq!(
        world.json(&["search", "Invoice 1199", "--wing", "money"])["results"][0]["text"],
        "Invoice 1199 is paid."
    );
}

#[test]
fn a_renamed_wing_joins_its_twin_and_stays_renamed() {
    let world = World::new();
    world.write("kiln/mempalace.yaml", "wing: Kiln-Log\n");
    world.write("kiln/firing.md", "Cone six takes nine hours.");
    world.ok(&["mine", "kiln"]);
    world.ok(&["add", "The kiln burns propane.", "--wing", "kiln_log"]);
    world.ok(&["add", "Gas is delivered monthly.", "--wing", "costs"]);
    let ends = json!({"source_wing": "Kiln-Log", "source_room": "general", "target_wing": "costs", "target_room": "general"});
    world.server().call("create_tunnel", ends);
    assert_eq!(
        world.json(&["audit"])["naming"]["wing_drift"],
        json!([["Kiln-Log", "kiln_log"]])
    );
    world.ok(&["migrate-wings", "--dry-run", "--yes"]);
    world.ok(&["migrate-wings"]);
    assert_eq!(
        wings(&world),
        json!({"Kiln-Log": 1, "costs": 1, "kiln_log": 1})
    );

    world.ok(&["migrate-wings", "--yes"]);
    world.write("kiln/glaze.md", "The celadon crawled.");
    world.ok(&["mine", "kiln"]);
    assert_eq!(wings(&world), json!({"costs": 1, "kiln_log": 3}));
    let tunnels = &world.json(&["audit"])["tunnels"];
    assert_eq!(
        (&tunnels["total"], &tunnels["dangling_endpoints"]),
        (&json!(1), &json!(0))
    );
}

#[test]
fn each_provider_is_asked_in_its_own_way_and_only_usable_rooms_are_kept() {
    let world = home(World::without_model())
        .with("OPENAI_API_KEY", KEY)
        .with("ANTHROPIC_API_KEY", KEY);
    let rooms = json!([{"name": "../Home Baking!", "excerpts": [1, "2", 0, 99]}, {"name": "home baking"}, {"name": 3}]);
    for (provider, start, key) in [
        ("ollama", "post /api/chat ", None),
        (
            "openai-compat",
            "post /v1/chat/completions ",
            Some("authorization: bearer sk-very-secret"),
        ),
        (
            "anthropic",
            "post /v1/messages ",
            Some("x-api-key: sk-very-secret"),
        ),
    ] {
        let chat = MockChat::answering(&json!({"rooms": rooms}));
        let flags = [
            "--llm-provider",
            provider,
            "--llm-model",
            "m",
            "--llm-endpoint",
            &chat.url,
        ];
        world.ok(&[&["rooms", "propose", "--wing", "home"], &flags[..]].concat());
        let request = &chat.requests()[0];
        assert!(
            request.head.starts_with(start) && request.body.contains(BREAD[0]),
            "{request:?}"
        );
        assert_eq!(request.head.lines().find(|line| line.contains(KEY)), key);
        assert_eq!(
            request.body.contains(r#""num_ctx":8192"#),
            provider == "ollama"
        );
        let rooms = &plan(&world, "rooms/home.json")["rooms"];
        assert_eq!(strings(rooms, "name"), ["home_baking"]);
        assert_eq!(rooms[0]["exemplars"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn text_goes_only_where_the_user_named_and_agreed_and_the_key_is_never_shown() {
    let world = home(World::without_model());
    let answer = json!({"rooms": [{"name": "all"}]});
    let bystander = MockChat::answering(&json!({}));
    let propose = |url: &str, more: &[&str]| -> Output {
        let arguments = [
            &[
                "rooms",
                "propose",
                "--wing",
                "home",
                "--llm-api-key",
                KEY,
                "--llm-endpoint",
                url,
            ],
            more,
        ]
        .concat();
        let mut command = world.command(CLI, &arguments);
        if url.contains("127.0.0.1") {
            command
                .env("ALL_PROXY", &bystander.url)
                .env("HTTP_PROXY", &bystander.url);
        }
        let output = Output::from(command.output().unwrap());
        assert!(!format!("{output:?}").contains(KEY), "{output:?}");
        output
    };
    let chat = MockChat::answering(&answer);
    let consents = ["--accept-external-llm", "--allow-plain-http"];
    for (given, wanted) in [(consents[0], consents[1]), (consents[1], consents[0])] {
        let refused = propose(&chat.seemingly_external_url(), &[given]);
        assert!(
            refused.code == 1 && refused.err.contains(wanted),
            "{refused:?}"
        );
    }
    assert!(chat.requests().is_empty());
    if cfg!(unix) {
        assert_eq!(propose(&chat.seemingly_external_url(), &consents).code, 0);
    }
    assert_eq!(propose(&chat.url, &[]).code, 0);

    let elsewhere = format!(
        "307 Temporary Redirect\r\nLocation: {}/api/chat",
        bystander.url
    );
    for (mock, cause) in [
        (
            MockChat::start(move |_| Some(response(&elsewhere, ""))),
            "answered 307",
        ),
        (
            MockChat::start(|request| Some(response("401 Unauthorized", &request.head))),
            "answered 401",
        ),
        (
            MockChat::start(|_| Some(response("400 Bad", "exceeds the available context size"))),
            "a context of 8192 tokens",
        ),
        (
            MockChat::start(|_| Some(response("200 OK", "<html>"))),
            "other than a chat reply",
        ),
        (
            MockChat::answering(&json!({"rooms": "none"})),
            "no usable room",
        ),
    ] {
        let output = propose(&mock.url, &[]);
        assert!(output.code == 1 && output.err.contains(cause), "{output:?}");
    }
    let silent = format!("{}/?key={KEY}", MockChat::start(|_| None).url);
    assert!(
        propose(&silent, &["--llm-timeout", "1"])
            .err
            .contains("did not answer within 1 s")
    );
    assert!(bystander.requests().is_empty());
    assert_eq!(plan(&world, "rooms/home.json")["rooms"][0]["name"], "all");
}

#[test]
fn normalising_ends_each_planned_fact_and_restates_it() {
    let world = World::without_model();
    for (from, fact) in ["2020-01-01", "2021-01-01", "2022-01-01", "2023-01-01"]
        .into_iter()
        .zip([
            ["Kiln", "burns", "propane"],
            ["Marisa", "maintains", "Tide Table"],
            ["Marisa", "knows", "Teodor"],
            ["Teodor", "owns", "Kiln"],
        ])
    {
        world.ok(&[&["kg", "add", "--from", from], &fact[..]].concat());
    }
    assert_eq!(world.run(&["kg", "normalize", "--yes"]).code, 1);
    assert!(
        world
            .run(&["kg", "normalize"])
            .err
            .contains("--llm-endpoint")
    );
    let rewrites = json!([{"number": 1, "predicate": "uses"}, {"number": 2, "predicate": "Works on"}, {"number": 3, "predicate": "likes"}]);
    let chat = MockChat::answering(&json!({"facts": rewrites}));
    world.ok(&["kg", "normalize", "--llm-endpoint", &chat.url]);
    assert_eq!(
        strings(&plan(&world, "kg/normalize.json")["facts"], "predicate"),
        ["uses", "works_on"]
    );

    world.ok(&["kg", "invalidate", "Marisa", "maintains", "Tide Table"]);
    assert!(
        world
            .ok(&["kg", "normalize", "--yes"])
            .contains("Restated 1 fact")
    );
    assert!(
        world
            .ok(&["kg", "normalize", "--yes"])
            .contains("Restated 0 facts")
    );
    let facts = world.json(&["kg", "timeline"])["facts"]
        .as_array()
        .unwrap()
        .clone();
    let open: Value = facts
        .iter()
        .filter(|fact| fact["valid_to"].is_null())
        .cloned()
        .collect();
    assert_eq!(
        (facts.len(), strings(&open, "predicate")),
        (5, ["knows", "owns", "uses"].map(String::from).into())
    );
}

#[test]
fn the_audit_scores_what_there_is_and_rises_when_it_is_tidied() {
    let world = home(World::new());
    let audit = world.json(&["audit"]);
    assert_eq!(
        (&audit["rooms"]["generic_share"], &audit["scores"]["rooms"]),
        (&json!(1.0), &json!(0))
    );
    assert_eq!(
        (&audit["scores"]["tunnels"], &audit["knowledge_graph"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(
        world.run(&["audit", "--quiet", "--fail-under", "90"]).code,
        2
    );
    world.ok(&["rooms", "propose", "--wing", "home"]);
    world.ok(&["rooms", "apply", "--wing", "home", "--yes"]);
    world.ok(&["audit", "--fail-under", "90"]);
}

/// Puts a token together when the test runs, so that no scanner takes this file for a leak.
fn token(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let body: String = (0..36).map(|_| random.alphanumeric()).collect();
    ["ghp", &body].join("_")
}

/// Looks for even the start of a token, in any letter case.
fn shows(text: &str, token: &str) -> bool {
    text.to_lowercase().contains(&token[..12].to_lowercase())
}

fn sent(chat: &MockChat) -> String {
    chat.requests()
        .into_iter()
        .map(|request| request.body)
        .collect()
}

#[test]
fn init_masks_documents_before_it_cuts_them_and_in_any_encoding() {
    let world = World::without_model();
    let tokens = [1, 2, 3].map(token);
    world.write(
        "orchard/README.md",
        format!("Teodor deploys with {}.", tokens[0]),
    );
    world.write(
        "orchard/long.md",
        format!("{}{} and more", "word ".repeat(296), tokens[1]),
    );
    let wide = format!("\u{feff}Marisa has {}.", tokens[2]);
    world.write(
        "orchard/wide.txt",
        wide.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let chat = MockChat::answering(&json!({"people": ["Teodor", "[masked GitHub token]"]}));

    let said = world.ok(&["init", "orchard", "--yes", "--llm-endpoint", &chat.url]);

    let sent = sent(&chat);
    assert!(
        sent.contains("Teodor deploys with [masked GitHub token]"),
        "{sent}"
    );
    assert!(sent.contains("Marisa has [masked GitHub token]"), "{sent}");
    assert!(!tokens.iter().any(|token| shows(&sent, token)), "{sent}");
    assert!(said.contains("People: Teodor\n"), "{said}");
}

#[test]
fn rooms_masks_the_sample_that_it_sends_and_the_examples_that_it_shows() {
    let world = World::new();
    let token = token(4);
    world.ok(&[
        "add",
        "--wing",
        "shop",
        &format!("Deploy with {token} on Fridays."),
    ]);
    let rooms = json!({"rooms": [{"name": "deploys", "excerpts": [1]}]});
    let chat = MockChat::answering(&rooms);

    world.ok(&[
        "rooms",
        "propose",
        "--wing",
        "shop",
        "--llm-endpoint",
        &chat.url,
    ]);
    let preview = world.ok(&["rooms", "apply", "--wing", "shop", "--show", "1"]);

    for text in [sent(&chat), preview] {
        assert!(
            text.contains("Deploy with [masked GitHub token]") && !shows(&text, &token),
            "{text}"
        );
    }
}

#[test]
fn normalize_masks_names_and_still_restates_the_right_facts() {
    let world = World::without_model();
    let tokens = [5, 6, 7].map(token);
    // The first two are the same once they are masked.
    for (from, fact) in [
        ("2020-01-01", ["Shop", "signs_with", &tokens[0]]),
        ("2021-01-01", ["Shop", "signs_with", &tokens[1]]),
        ("2022-01-01", [&tokens[2], "belongs_to", "Teodor"]),
    ] {
        world.ok(&[&["kg", "add", "--from", from], &fact[..]].concat());
    }
    let chat = MockChat::answering(&json!({"facts": [
        {"number": 2, "predicate": "uses", "object": "a GitHub token"},
        {"number": 3, "predicate": "status", "object": "with Teodor"},
    ]}));

    let preview = world.ok(&["kg", "normalize", "--llm-endpoint", &chat.url]);
    let plan = std::fs::read_to_string(world.palace.join("kg/normalize.json")).unwrap();
    for text in [sent(&chat), preview, plan] {
        assert!(text.contains("[masked GitHub token]"), "{text}");
        assert!(!tokens.iter().any(|token| shows(&text, token)), "{text}");
    }

    assert!(
        world
            .ok(&["kg", "normalize", "--yes"])
            .contains("Restated 2 facts")
    );
    // Every command masks the tokens, so the facts are read through the library.
    let timeline = world.open().facts().timeline(None, 10, 0).unwrap();
    let mut open: Vec<Value> = timeline
        .items
        .iter()
        .filter(|fact| fact.valid_to.is_none())
        .map(|fact| json!([fact.predicate, fact.subject, fact.object]))
        .collect();
    open.sort_by_key(Value::to_string);
    assert_eq!(
        open,
        [
            json!(["signs_with", "Shop", tokens[0]]),
            json!(["status", tokens[2], "with Teodor"]),
            json!(["uses", "Shop", tokens[1]]),
        ]
    );
}
