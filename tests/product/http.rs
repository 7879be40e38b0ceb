//! The server over HTTP, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::hub::{Hub, client, tool_call};
use crate::world::{MCP, World, payload, strings};

fn note(text: &str) -> Value {
    json!({"wing": "notes", "room": "general", "content": text})
}

fn append(hub: &Hub, from: &str, body: &str) -> Value {
    let event = json!({"type": "note", "stream": "project/shop", "room": "chat", "from_agent": from, "body": body});
    hub.call("event_append", event)["event"].take()
}

#[test]
fn a_token_guards_every_route_but_liveness() {
    let world = World::without_model().with("MEMPALACE_MCP_HTTP_TOKEN", "open-sesame");
    let hub = Hub::start(world.command(MCP, &["--transport", "http", "--port", "0"]));
    assert!(!hub.banner.contains("open-sesame"));
    assert_eq!(hub.get("/healthz").text, "ok\n");
    for path in [
        "/mcp",
        "/statusz",
        "/logstream/stream",
        "/sync/ops",
        "/sync/peers",
        "/sync/artifact",
        "/nothing",
    ] {
        let reply = hub.get(path);
        assert_eq!(
            (reply.status, reply.headers["www-authenticate"].as_bytes()),
            (401, &b"Bearer"[..]),
            "{path}"
        );
    }
    for wrong in [
        "Bearer",
        "Bearer open",
        "Bearer open-sesame2",
        "Basic open-sesame",
        "open-sesame",
    ] {
        assert_eq!(hub.ping(&[("Authorization", wrong)]), 401, "{wrong}");
    }
    assert_eq!(hub.ping(&[("Authorization", "bearer open-sesame")]), 200);
}

#[test]
fn a_made_token_is_random_private_shown_once_and_reused() {
    let world = World::without_model();
    let token_of = |hub: &Hub| {
        let path = hub
            .banner
            .split("kept in ")
            .nth(1)
            .unwrap()
            .split(')')
            .next()
            .unwrap()
            .to_owned();
        #[cfg(unix)]
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(&path).unwrap()) & 0o777,
            0o600
        );
        std::fs::read_to_string(path).unwrap().trim().to_owned()
    };
    let first = Hub::serve(&world, &[]);
    let token = token_of(&first);
    assert!(token.len() == 43 && first.banner.contains(&token));

    let mut second = Hub::start(world.command(MCP, &["--transport", "http", "--port", "0"]));
    second.token = None;
    assert!(!second.banner.contains(&token));
    assert_eq!(
        (
            second.ping(&[]),
            second.ping(&[("Authorization", &format!("Bearer {token}"))])
        ),
        (401, 200)
    );
    assert_ne!(
        token_of(&Hub::serve(
            &world,
            &["--require-token", "--palace", "other"]
        )),
        token
    );
}

#[test]
fn web_pages_of_other_sites_are_kept_out() {
    let hub = Hub::serve(
        &World::without_model().with(
            "MEMPALACE_MCP_EXTRA_ALLOWED_HOSTS",
            "a.example, b.example:8",
        ),
        &[],
    );
    let own = hub.address().replace("127.0.0.1", "LOCALHOST");
    for host in [&own, "localhost", "[::1]", "a.example", "b.example:8"] {
        assert_eq!(hub.ping(&[("Host", host)]), 200, "{host}");
    }
    for host in [
        "site.example",
        "localhost.site.example",
        "localhost:1",
        "x@localhost",
        "b.example",
    ] {
        assert_eq!(hub.ping(&[("Host", host)]), 403, "{host}");
    }
    for origin in [
        "http://localhost:3000",
        "https://127.0.0.1",
        "app://[::1]:1",
    ] {
        assert_eq!(hub.ping(&[("Origin", origin)]), 200, "{origin}");
    }
    for origin in [
        "null",
        "https://site.example",
        "http://127.0.0.1.site.example",
        "http://localhost@site.example",
    ] {
        assert_eq!(hub.ping(&[("Origin", origin)]), 403, "{origin}");
    }
    assert_eq!(
        hub.send("GET", "/healthz", &[("Host", "site.example")], "")
            .status,
        403
    );
}

#[test]
fn tls_serves_clients_that_trust_the_certificate_and_nothing_in_the_clear() {
    let world = World::without_model();
    for name in ["ours", "other"] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -addext \
                     subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
                     -keyout {name}.key -out {name}.pem"
        );
        let made = Command::new("openssl")
            .args(request.split(' '))
            .current_dir(&world.home)
            .output();
        assert!(made.expect("this test needs openssl").status.success());
    }
    let trusting = |name: &str| -> ureq::Agent {
        let root = Certificate::from_pem(&std::fs::read(world.home.join(name)).unwrap()).unwrap();
        let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&[root]));
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider().into();
        client()
            .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
            .build()
            .into()
    };
    let mut hub = Hub::serve(&world, &["--tls-cert", "ours.pem", "--tls-key", "ours.key"]);
    assert!(
        hub.agent
            .get(format!("http://{}/healthz", hub.address()))
            .call()
            .is_err()
    );
    assert!(
        trusting("other.pem")
            .get(format!("{}/healthz", hub.base))
            .call()
            .is_err()
    );

    hub.agent = trusting("ours.pem");
    hub.call("add_drawer", note("Sent in secret."));
    assert_eq!(hub.get("/statusz").json()["server"]["scheme"], "https");
    assert_eq!(world.texts(), ["Sent in secret."]);
    assert_eq!(
        world
            .run(&[
                "serve",
                "--port",
                "0",
                "--tls-cert",
                "ours.pem",
                "--tls-key",
                "other.key"
            ])
            .code,
        2
    );
}

#[test]
fn bad_flags_exit_with_2_and_a_taken_port_with_1() {
    let world = World::without_model();
    world.write("empty.pem", "");
    for (flags, cause) in [
        (&["--tls-cert", "empty.pem"][..], "both or neither"),
        (
            &["--tls-cert", "absent.pem", "--tls-key", "empty.pem"],
            "absent.pem",
        ),
        (
            &["--tls-cert", "empty.pem", "--tls-key", "empty.pem"],
            "no PEM certificate",
        ),
        (&["--token", ""], "not empty"),
        (&["--host", "0.0.0.0"], "--allow-plain-http"),
        (&["--allow-folder", "absent"], "not a folder"),
    ] {
        let output = world.run(&[&["serve", "--port", "0"], flags].concat());
        assert!(
            output.code == 2 && output.err.contains(cause),
            "{flags:?}: {output:?}"
        );
    }
    let hub = Hub::serve(&world, &[]);
    let output = world.run(&["serve", "--port", hub.address().split_once(':').unwrap().1]);
    assert!(
        output.code == 1 && output.err.contains("cannot listen"),
        "{output:?}"
    );
}

#[test]
fn one_connection_carries_many_requests_and_chunked_bodies() {
    let hub = Hub::serve(&World::without_model(), &["--allow-insecure"]);
    let mut stream = TcpStream::connect(hub.address()).unwrap();
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\n";
    let chunked = "Transfer-Encoding: chunked\r\n\r\n8\r\n{\"id\":1,\r\n10\r\n\"method\":\"ping\"}\r\n0\r\n\r\n";
    let last = "Connection: close\r\nContent-Length: 24\r\n\r\n{\"id\":2,\"method\":\"ping\"}";
    write!(stream, "{head}{chunked}{head}{last}").unwrap();
    let mut replies = String::new();
    stream.read_to_string(&mut replies).unwrap();
    assert!(
        replies.contains(r#""id":1,"result":{}"#) && replies.contains(r#""id":2,"result":{}"#),
        "{replies}"
    );
}

#[test]
fn faults_get_the_status_that_the_transport_prescribes() {
    let hub = Hub::serve(&World::without_model(), &[]);
    let stream = hub.get("/mcp");
    assert_eq!(
        (stream.status, stream.headers["allow"].as_bytes()),
        (405, &b"POST"[..])
    );
    assert_eq!(
        (
            hub.send("DELETE", "/mcp", &[], "").status,
            hub.get("/").status
        ),
        (405, 404)
    );
    let oversized = format!(
        r#"{{"id":1,"method":"ping","params":{{"x":"{}"}}}}"#,
        "a".repeat(16 << 20)
    );
    for (body, status, code) in [
        ("{", 400, -32700),
        ("", 400, -32700),
        ("[]", 200, -32600),
        (r#"{"id":1,"method":"palace/dance"}"#, 200, -32601),
        (r#"{"id":1,"method":"tools/call"}"#, 200, -32602),
        (&oversized, 413, -32600),
    ] {
        let reply = hub.send("POST", "/mcp", &[], body);
        assert_eq!(
            (reply.status, &reply.json()["error"]["code"]),
            (status, &json!(code)),
            "{reply:?}"
        );
    }
    assert_eq!(
        hub.get("/statusz").json()["requests"]["by_status"]["413"],
        1
    );
}

#[test]
fn a_read_only_server_refuses_writes_even_beside_a_writable_hub() {
    let world = World::without_model();
    let writable = Hub::serve(&world, &[]);
    let read_only = Hub::serve(&world, &["--read-only"]);
    writable.call("add_drawer", note("The archive opens at nine."));
    let mut local = crate::world::Server::start(world.command(MCP, &["--read-only"]));

    assert_eq!(
        local.attempt("add_drawer", note("Smuggled."))["error"]["code"],
        -32003
    );
    assert_eq!(
        read_only.attempt("add_drawer", note("Smuggled."))["error"]["code"],
        -32003
    );
    assert_eq!(read_only.call("status", json!({}))["total_drawers"], 1);
    assert_eq!(
        read_only.get("/statusz").json()["writer"]["read_only"],
        true
    );
}

#[test]
fn a_hub_outlives_the_idle_limit_and_local_servers_need_no_token() {
    let world = World::without_model();
    let hasty = |program, flags: &[&str]| {
        let mut command = world.command(program, flags);
        command.env("MEMPALACE_MCP_IDLE_HOURS", "0.00002");
        command
    };
    let hub = Hub::start(hasty(
        crate::world::CLI,
        &["serve", "--port", "0", "--token", "t"],
    ));
    assert!(
        crate::world::Server::start(hasty(MCP, &[]))
            .receive()
            .is_null(),
        "on stdio the limit holds"
    );

    world.server().add("Filed without the hub.");
    let listed = hub.send(
        "POST",
        "/mcp",
        &[("Authorization", "Bearer t")],
        &tool_call("status", json!({})).to_string(),
    );
    assert_eq!(payload(&listed.json())["total_drawers"], 1);
}

#[test]
fn a_remote_client_reads_only_in_allowed_folders() {
    let world = World::without_model();
    world.write("open/shop/plan.md", "The shop opens in spring.");
    world.write("open-not/diary.md", "A private matter.");
    let path = |relative: &str| world.home.join(relative).to_str().unwrap().to_owned();
    #[cfg(unix)]
    for (link, target) in [
        ("open/shop/out", "open-not"),
        ("open/shop/dangling", "absent"),
    ] {
        std::os::unix::fs::symlink(path(target), path(link)).unwrap();
    }
    let closed = Hub::serve(&world, &[]);
    for (tool, arguments) in [
        ("mine", json!({"source": path("open")})),
        ("sync", json!({})),
    ] {
        assert!(
            payload(&closed.attempt(tool, arguments))["error"]
                .as_str()
                .unwrap()
                .contains("--allow-folder")
        );
    }

    let hub = Hub::serve(&world, &["--allow-folder", "open"]);
    let refusal = hub.attempt("mine", json!({"source": path("open-not")}));
    assert_eq!(refusal["result"]["isError"], true);
    let mut outside = vec![
        "absent",
        "open-not/diary.md",
        "open/../open-not",
        "open/../absent",
        "open-not/../open",
        "",
    ];
    if cfg!(unix) {
        outside.extend([
            "open/shop/out",
            "open/shop/out/diary.md",
            "open/shop/out/absent",
            "open/shop/dangling",
        ]);
    }
    for source in outside
        .into_iter()
        .map(path)
        .chain(["open".into(), "~".into()])
    {
        // The very same answer, whether or not anything is there.
        assert_eq!(
            hub.attempt("mine", json!({"source": source, "dry_run": true})),
            refusal,
            "{source}"
        );
        assert_eq!(
            hub.attempt("sync", json!({"project_dir": source})),
            refusal,
            "{source}"
        );
    }
    for included in ["../../open-not", "../../absent", &path("open-not")] {
        assert_eq!(
            hub.attempt(
                "mine",
                json!({"source": path("open/shop"), "include_ignored": [included]})
            ),
            refusal
        );
    }
    hub.call("mine", json!({"source": path("open/shop")}));
    assert_eq!(world.texts(), ["The shop opens in spring."]);
}

#[cfg(unix)]
#[test]
fn a_remote_mine_opens_no_side_file_beyond_the_folder() {
    let world = World::without_model();
    let secret = world.write("secret", "[z-a] hunter2: [");
    world.write(
        "export/users.json",
        r#"[{"id": "U1", "name": "hunter2", "real_name": "hunter2"}]"#,
    );
    let day = r#"[{"type": "message", "user": "U1", "text": "The pump is fixed.", "ts": "1789376400.000100"}]"#;
    let folder = world
        .write("export/ops/2026-09-14.json", day)
        .with_file_name("");
    for name in ["mempalace.yaml", ".gitignore", ".mempalaceignore"] {
        std::os::unix::fs::symlink(&secret, folder.join(name)).unwrap();
    }
    let hub = Hub::serve(&world, &["--allow-folder", "export/ops"]);
    let mut call = tool_call("mine", json!({"source": folder}));
    call["params"]["_meta"] = json!({"progressToken": "p"});

    let told = hub
        .send(
            "POST",
            "/mcp",
            &[("Accept", "text/event-stream")],
            &call.to_string(),
        )
        .text;
    let found = hub.call("search", json!({"query": "pump"})).to_string();

    assert!(
        found.contains("The pump is fixed.") && !(told.clone() + &found).contains("hunter2"),
        "{told}\n{found}"
    );
    world.ok(&["--palace", "own", "mine", "export/ops", "--mode", "convos"]);
    assert!(
        world
            .ok(&["--palace", "own", "search", "pump", "--json"])
            .contains("hunter2"),
        "a local mine reads it"
    );
}

#[test]
fn a_remote_sync_neither_tells_of_nor_removes_files_elsewhere() {
    let world = World::without_model();
    let files = ["open/a.md", "open/b.md", "private/a.md", "private/b.md"]
        .map(|name| world.write(name, name));
    for folder in ["open", "private"] {
        world.ok(&["mine", folder, "--wing", "both"]);
    }
    [&files[0], &files[2]]
        .into_iter()
        .for_each(|file| std::fs::remove_file(file).unwrap());
    let hub = Hub::serve(&world, &["--allow-folder", "open"]);

    assert_eq!(
        hub.attempt("sync", json!({"apply": true}))["result"]["isError"],
        true
    );
    let report = hub.call("sync", json!({"wing": "both", "apply": true}));

    assert!(
        report["removed_drawers"] == 1 && !report.to_string().contains("private"),
        "{report}"
    );
    assert_eq!(world.texts(), ["open/b.md", "private/a.md", "private/b.md"]);
}

#[test]
fn a_remote_search_does_not_prefer_the_servers_own_folder() {
    let world = World::without_model();
    world.write("shop/plan.md", "The awning is green.");
    world.ok(&["mine", "shop"]);
    let in_shop = |flags: &[&str]| {
        let mut command = world.command(MCP, flags);
        command.current_dir(world.home.join("shop"));
        command
    };
    let query = json!({"query": "awning", "explain": true});
    let local = crate::world::Server::start(in_shop(&[])).call("search", query.clone());
    let remote = Hub::start(in_shop(&["--transport", "http", "--port", "0"])).call("search", query);
    let is_preferred = |found: &Value| {
        found["results"][0]["stages"]
            .as_object()
            .unwrap()
            .contains_key("project")
    };
    assert_eq!((is_preferred(&local), is_preferred(&remote)), (true, false));
}

#[test]
fn progress_is_streamed_only_to_a_client_that_reads_streams() {
    let world = World::without_model();
    let source = world.write("shop/plan.md", "The awning is green.");
    let hub = Hub::serve(&world, &["--allow-folder", "shop"]);
    // A rule that cannot be understood is certain to give a notice.
    world.write("shop/.gitignore", "[z-a]\n");
    let mut call = tool_call("mine", json!({"source": source.parent()}));
    call["params"]["_meta"] = json!({"progressToken": "p"});

    let streamed = hub.send(
        "POST",
        "/mcp",
        &[("Accept", "application/json, text/event-stream")],
        &call.to_string(),
    );
    assert!(
        streamed.text.contains("notifications/progress") && streamed.text.contains(r#""result""#),
        "{streamed:?}"
    );
    assert_eq!(
        payload(&hub.send("POST", "/mcp", &[], &call.to_string()).json())["success"],
        true
    );
}

#[test]
fn many_clients_write_at_once_past_any_number_of_waiters() {
    let world = World::without_model();
    let hub = &Hub::serve(&world, &[]);
    let mut expected: Vec<_> = (0..32)
        .map(|number| format!("Note number {number}."))
        .collect();
    std::thread::scope(|scope| {
        let wait = || hub.call("event_wait", json!({"timeout_ms": 300_000}));
        let waiters: Vec<_> = (0..32).map(|_| scope.spawn(wait)).collect();
        let writers: Vec<_> = expected
            .iter()
            .map(|text| scope.spawn(|| hub.call("add_drawer", note(text))))
            .collect();
        writers
            .into_iter()
            .for_each(|writer| drop(writer.join().unwrap()));
        append(hub, "lead", "wake up");
        waiters.into_iter().for_each(|waiter| {
            assert_eq!(
                strings(&waiter.join().unwrap()["events"], "body"),
                ["wake up"]
            )
        });
    });
    expected.sort();
    assert_eq!(world.texts(), expected);
}

/// The events of a stream, as they come.
fn follow(hub: &Hub, query: &str, headers: &[(&str, &str)]) -> impl Iterator<Item = Value> + use<> {
    let reply = hub.open("GET", &format!("/logstream/stream?{query}"), headers, "");
    assert_eq!(reply.headers()["content-type"], "text/event-stream");
    let lines = BufReader::new(reply.into_body().into_reader())
        .lines()
        .map(Result::unwrap);
    lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
}

#[test]
fn the_event_stream_masks_secrets() {
    let hub = Hub::serve(&World::without_model(), &[]);
    let mut events = follow(&hub, "", &[]);
    append(&hub, "lead", &["The password is Winter", "2031"].concat());
    let body = &events.next().unwrap()["body"];
    assert_eq!(body, "The password is [masked password]");
}

#[test]
fn the_event_stream_filters_resumes_and_is_limited() {
    let hub = Hub::serve(
        &World::without_model().with("MEMPALACE_SSE_MAX_CLIENTS", "2"),
        &[],
    );
    let [first, second] = ["one", "two"].map(|body| {
        append(&hub, "lead", body)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    for bad in ["since_event_id=evt_none", "status=sleepy"] {
        assert_eq!(hub.get(&format!("/logstream/stream?{bad}")).status, 400);
    }
    let mut live = follow(&hub, "from_agent=the+coder&stream=project%2Fshop", &[]);
    let mut resumed = follow(
        &hub,
        &format!("since_event_id={first}"),
        &[("Last-Event-ID", &second)],
    );
    let full = hub.get("/logstream/stream");
    assert_eq!(
        (full.status, full.headers["retry-after"].as_bytes()),
        (503, &b"5"[..])
    );

    append(&hub, "lead", "three");
    let forged = append(&hub, "the coder", "four\n\ndata: {}");
    assert_eq!(live.next().unwrap(), forged);
    assert_eq!(
        strings(&resumed.by_ref().take(2).collect(), "body"),
        ["three", "four\n\ndata: {}"]
    );
}

#[test]
fn another_replica_can_pull_the_log_but_not_write_to_it() {
    let hub = Hub::serve(&World::without_model(), &[]);
    let events = ["one", "two", "three"].map(|body| append(&hub, "lead", body));
    let origin = events[0]["origin_replica"].as_str().unwrap();
    assert_eq!(
        hub.get("/sync/version_vector").json()["version_vector"],
        json!({origin: 3})
    );
    assert_eq!(
        hub.get(&format!("/sync/ops?origin={origin}&after=1&limit=1"))
            .json()["events"],
        json!([events[1]])
    );
    assert_eq!(hub.get("/sync/peers").json()["self"]["replica_id"], origin);
    for (path, status) in [
        ("ops", 400),
        ("ops?origin=x&after=-1", 400),
        ("artifact", 400),
        ("artifact?id=x", 404),
    ] {
        let reply = hub.get(&format!("/sync/{path}"));
        assert!(
            reply.status == status && reply.json()["error"].is_string(),
            "{path}: {reply:?}"
        );
    }
    assert_eq!(hub.send("POST", "/sync/ops", &[], "{}").status, 405);
}

#[cfg(unix)]
#[test]
fn sigterm_lets_a_begun_request_finish_and_exits_with_0() {
    let world = World::without_model();
    let mut hub = Hub::serve(&world, &["--allow-insecure"]);
    let mut watcher = follow(&hub, "", &[]);
    let mut stream = TcpStream::connect(hub.address()).unwrap();
    let body = r#"{"id":1,"method":"ping"}"#;
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n";
    write!(stream, "{head}Content-Length: {}\r\n\r\n", body.len()).unwrap();
    stream
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();

    assert!(
        Command::new("kill")
            .arg(hub.child.id().to_string())
            .status()
            .unwrap()
            .success()
    );
    // A knock that gets no answer is repeated by the system only after a second, which outlasts the server's grace.
    let knock = || {
        TcpStream::connect_timeout(
            &hub.address().parse().unwrap(),
            std::time::Duration::from_millis(20),
        )
    };
    while !knock().is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused) {}
    stream.write_all(body.as_bytes()).unwrap();

    assert!(
        std::io::read_to_string(stream)
            .unwrap()
            .contains(r#""result":{}"#)
    );
    assert!(watcher.next().is_none());
    assert_eq!(hub.child.wait().unwrap().code(), Some(0));
}
