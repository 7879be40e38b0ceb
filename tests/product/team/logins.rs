//! Getting into PostgreSQL as libpq does, against a mock that asks for the password in clear.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use crate::world::World;

/// The message by which a client asks for TLS, less its length.
const ASKS_FOR_TLS: [u8; 4] = 80_877_103_u32.to_be_bytes();

struct Mock {
    port: u16,
    /// Each password that it was given, with `tls` or `clear` before it.
    heard: Arc<Mutex<Vec<String>>>,
}

fn read_message(stream: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
    stream.read_exact(&mut body)?;
    Ok(body)
}

fn ask_password(
    stream: &mut (impl Read + Write),
    how: &str,
    heard: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    stream.write_all(b"R\0\0\0\x08\0\0\0\x03")?;
    stream.read_exact(&mut [0])?;
    let password = String::from_utf8(read_message(stream)?).unwrap();
    heard
        .lock()
        .unwrap()
        .push(format!("{how} {}", password.trim_end_matches('\0')));
    stream.write_all(b"E\0\0\0\x17SFATAL\0C28P01\0Mno\0\0")
}

fn greet(
    mut stream: TcpStream,
    tls: Option<Arc<ServerConfig>>,
    heard: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    if read_message(&mut stream)? == ASKS_FOR_TLS {
        if let Some(config) = tls {
            stream.write_all(b"S")?;
            let mut stream = StreamOwned::new(ServerConnection::new(config).unwrap(), stream);
            read_message(&mut stream)?;
            return ask_password(&mut stream, "tls", heard);
        }
        stream.write_all(b"N")?;
        read_message(&mut stream)?;
    }
    ask_password(&mut stream, "clear", heard)
}

impl Mock {
    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            port: listener.local_addr().unwrap().port(),
            heard: Arc::default(),
        };
        let heard = mock.heard.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let _ = greet(stream.unwrap(), tls.clone(), &heard);
            }
        });
        mock
    }

    /// Shows the certificate `NAME.pem`, whose key is `NAME.key`.
    fn showing(world: &World, name: &str, version: &'static SupportedProtocolVersion) -> Self {
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let file = |extension| world.home.join(name).with_extension(extension);
        let key = PrivateKeyDer::from_pem_file(file("key")).unwrap();
        let key = provider.key_provider.load_private_key(key).unwrap();
        let own = CertifiedKey::new(
            vec![CertificateDer::from_pem_file(file("pem")).unwrap()],
            key,
        );
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(own)));
        Self::start(Some(config.into()))
    }

    /// Runs a command against it under the name `host`. Returns the first thing heard, or the error.
    fn visit(&self, world: &World, host: &str, more: &str, variables: &[(&str, &str)]) -> String {
        let dsn = format!(
            "host={host} hostaddr=127.0.0.1 port={} user=ada dbname=team {more}",
            self.port
        );
        let mut command = world.command(crate::world::CLI, &["--backend", "pgvector", "status"]);
        let output = command
            .env("MEMPALACE_PGVECTOR_DSN", dsn)
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let heard = std::mem::take(&mut *self.heard.lock().unwrap());
        heard
            .into_iter()
            .next()
            .unwrap_or_else(|| String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn a_password_goes_in_clear_only_to_this_machine_or_by_name() {
    let world = World::without_model()
        .on_sqlite()
        .with("PGPASSWORD", "otter");
    let mock = Mock::start(None);
    let refusal = mock.visit(&world, "db.example", "", &[]);
    assert!(refusal.contains("sslmode=disable"), "{refusal}");
    let refusal = mock.visit(&world, "localhost", "", &[("PGSSLMODE", "require")]);
    assert!(refusal.contains("TLS"), "{refusal}");
    assert_eq!(mock.visit(&world, "localhost", "", &[]), "clear otter");
    assert_eq!(
        mock.visit(&world, "db.example", "", &[("PGSSLMODE", "prefer")]),
        "clear otter"
    );
}

#[test]
fn certificates_are_judged_as_libpq_judges_them() {
    let world = World::without_model().on_sqlite();
    let new = "req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes";
    let signed = "x509 -req -days 2 -CAcreateserial -in db.csr";
    world.write("named.ext", "subjectAltName=DNS:other.example\n");
    for words in [
        format!("{new} -x509 -subj /CN=db.example -keyout own.key -out own.pem"),
        format!("{new} -x509 -subj /CN=authority -keyout ca.key -out ca.pem"),
        format!("{new} -x509 -subj /CN=authority -keyout false.key -out false.pem"),
        format!("{new} -subj /CN=db.example -keyout bare.key -out db.csr"),
        format!("{signed} -CA ca.pem -CAkey ca.key -out bare.pem"),
        format!("{signed} -CA ca.pem -CAkey ca.key -extfile named.ext -out named.pem"),
    ] {
        let made = Command::new("openssl")
            .args(words.split(' '))
            .current_dir(&world.home)
            .output();
        assert!(
            made.expect("this test needs openssl").status.success(),
            "{words}"
        );
    }
    std::fs::copy(world.home.join("bare.key"), world.home.join("named.key")).unwrap();
    let passwords = world.write("passwords", "*:*:team:ada:otter\n");
    #[cfg(unix)]
    std::fs::set_permissions(
        &passwords,
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    let passwords = [("PGPASSFILE", passwords.to_str().unwrap())];
    for version in rustls::ALL_VERSIONS {
        for (shown, host, more, is_believed) in [
            ("bare", "db.example", "", false),
            ("bare", "db.example", "sslmode=require", true),
            ("bare", "db.example", "sslrootcert=ca.pem", true),
            (
                "bare",
                "db.example",
                "sslmode=verify-full sslrootcert=ca.pem",
                true,
            ),
            (
                "bare",
                "other.example",
                "sslmode=verify-full sslrootcert=ca.pem",
                false,
            ),
            (
                "bare",
                "other.example",
                "sslmode=verify-ca sslrootcert=ca.pem",
                true,
            ),
            (
                "bare",
                "db.example",
                "sslmode=require sslrootcert=false.pem",
                false,
            ),
            (
                "bare",
                "db.example",
                "sslmode=prefer sslrootcert=false.pem",
                false,
            ),
            (
                "named",
                "other.example",
                "sslmode=verify-full sslrootcert=ca.pem",
                true,
            ),
            (
                "named",
                "db.example",
                "sslmode=verify-full sslrootcert=ca.pem",
                false,
            ),
            (
                "named",
                "db.example",
                "sslmode=require sslrootcert=ca.pem",
                true,
            ),
            (
                "named",
                "db.example",
                "sslmode=verify-ca sslrootcert=false.pem",
                false,
            ),
            (
                "own",
                "db.example",
                "sslmode=verify-full sslrootcert=own.pem",
                true,
            ),
            ("own", "db.example", "sslmode=verify-full", false),
        ] {
            let heard = Mock::showing(&world, shown, version).visit(&world, host, more, &passwords);
            let expected = if is_believed {
                "tls otter"
            } else {
                "certificate"
            };
            assert!(heard.contains(expected), "{shown} {host} {more}: {heard}");
        }
    }
}
