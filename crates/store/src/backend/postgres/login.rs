//! Opening a connection as libpq would, host by host, but for one default: a server on another
//! machine is spoken to through TLS, and must prove who it is before it is given a password, unless
//! `sslmode` names a weaker mode.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use model::{Error, Result};
use postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use postgres::{Client, Config, NoTls};

use super::parameters::{Parameters, unreadable};
use super::passfile::password_for;
use super::tls::{self, Mode};

const DEFAULT_PORT: u16 = 5432;

const CONNECT_SECONDS: u64 = 5;

/// How long a connection may be silent before it is probed. A server that has vanished without a
/// word is noticed after about twice this.
const SILENT_SECONDS: u64 = 15;

/// The folders in which builds of libpq look for a server's socket when no host is named.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// The parameters that demand a check which cannot be made here. Passing over one would weaken it.
const UNSUPPORTED: [&str; 3] = ["require_auth", "requirepeer", "sslcrldir"];

const IS_STANDBY: &str = "pg_is_in_recovery()";

/// The values of `target_session_attrs`, each as the conditions that are tried in turn.
const SESSIONS: [(&str, &[&str]); 6] = [
    ("any", ANY_SESSION),
    (
        "read-write",
        &["NOT current_setting('transaction_read_only')::bool"],
    ),
    (
        "read-only",
        &["current_setting('transaction_read_only')::bool"],
    ),
    ("primary", &["NOT pg_is_in_recovery()"]),
    ("standby", &[IS_STANDBY]),
    ("prefer-standby", &[IS_STANDBY, ""]),
];

const ANY_SESSION: &[&str] = &[""];

/// One of the servers that a DSN lists.
#[derive(Clone)]
pub(super) struct Server {
    /// A name, an address or the folder of a socket. It is empty if none was given.
    host: String,
    address: Option<IpAddr>,
    pub port: u16,
}

impl Server {
    /// Returns the name by which it is shown, and looked for in a certificate.
    pub fn name(&self) -> String {
        match (self.host.as_str(), self.address) {
            ("", None) => "localhost".into(),
            ("", Some(address)) => address.to_string(),
            (host, _) => host.into(),
        }
    }

    fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with('/')
    }

    fn is_on_this_machine(&self) -> bool {
        let name = self.name();
        let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
        let is_named_so =
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback);
        self.is_socket() || (is_named_so && self.address.is_none_or(is_loopback))
    }

    /// Returns the sockets to try first, if no host was given.
    fn sockets(&self) -> impl Iterator<Item = Self> {
        let is_there = |folder: &&str| {
            let socket = Path::new(folder).join(format!(".s.PGSQL.{}", self.port));
            self.host.is_empty() && self.address.is_none() && socket.exists()
        };
        SOCKET_FOLDERS
            .into_iter()
            .filter(is_there)
            .map(|folder| Self {
                host: folder.into(),
                ..*self
            })
    }
}

/// Why no connection was opened.
pub(super) enum Refusal {
    /// The driver's own error.
    Driver(postgres::Error),
    /// An error that needs no more explaining.
    Explained(Error),
}

/// The servers of one DSN, and how to get into them.
#[derive(Clone)]
pub(super) struct Login {
    pub parameters: Parameters,
    /// At least one.
    pub servers: Vec<Server>,
    /// The driver's settings that are the same for every server.
    common: Config,
    mode: Option<Mode>,
    sessions: &'static [&'static str],
    is_shuffled: bool,
}

impl Login {
    /// Checks the parameters, without connecting or reading a file.
    pub fn new(parameters: Parameters) -> Result<Self> {
        if let Some(key) = UNSUPPORTED.iter().find(|key| parameters.get(key).is_some()) {
            return Err(Error::invalid(format!(
                "PostgreSQL's {key} is not supported. Remove it, and use sslmode=verify-full or \
                 channel_binding=require to be sure of the server"
            )));
        }
        parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let balancing = [("disable", false), ("random", true)];
        Ok(Self {
            servers: servers_in(&parameters)?,
            common: common_settings(&parameters)?,
            mode: Mode::named_in(&parameters)?,
            sessions: parameters
                .choice("target_session_attrs", &SESSIONS)?
                .unwrap_or(ANY_SESSION),
            is_shuffled: parameters.choice("load_balance_hosts", &balancing)? == Some(true),
            parameters,
        })
    }

    /// Connects to the first server that answers and is of the kind wanted. `name` is what the
    /// server shows for the connection, unless the parameters give another.
    pub fn connect(&self, name: &str) -> Result<Client, Refusal> {
        let mut listed = self.servers.clone();
        if self.is_shuffled {
            fastrand::shuffle(&mut listed);
        }
        let servers = Vec::from_iter(
            listed
                .iter()
                .flat_map(|it| it.sockets().chain([it.clone()])),
        );
        let mut refusal = None;
        for condition in self.sessions {
            for server in &servers {
                let mut client = match self.connect_to(server, name) {
                    Ok(client) => client,
                    Err(cause) => {
                        refusal = Some(cause);
                        continue;
                    }
                };
                let mut fits = || client.query_one(&format!("SELECT {condition}"), &[]);
                if condition.is_empty() || fits().is_ok_and(|row| row.get(0)) {
                    return Ok(client);
                }
            }
        }
        Err(refusal.unwrap_or_else(|| {
            let cause = "any server of the kind that target_session_attrs asks for";
            Refusal::Explained(Error::Unreachable(cause.into()))
        }))
    }

    fn connect_to(&self, server: &Server, name: &str) -> Result<Client, Refusal> {
        let mut config = self.common.clone();
        config.host(&server.name()).port(server.port);
        config.application_name(self.parameters.get("application_name").unwrap_or(name));
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        if let Some(password) = self.password_on(server) {
            config.password(password);
        }
        let mode = self.mode_for(server);
        let plain = |config: &mut Config| config.ssl_mode(SslMode::Disable).connect(NoTls);
        if mode <= Mode::Allow {
            match plain(&mut config) {
                Err(error) if mode == Mode::Allow && error.as_db_error().is_some() => {}
                outcome => return outcome.map_err(Refusal::Driver),
            }
        }
        let connector = tls::connector(&self.parameters, mode).map_err(Refusal::Explained)?;
        config.ssl_mode(if mode == Mode::Prefer {
            SslMode::Prefer
        } else {
            SslMode::Require
        });
        let needs_proof = self.mode.is_none()
            && mode == Mode::Require
            && config.get_password().is_some()
            && self.parameters.file("sslrootcert").is_none();
        let mut attempt = config.clone();
        if needs_proof {
            // It then shows that it knows the password, and that nobody is in between.
            attempt.channel_binding(ChannelBinding::Require);
        }
        let error = match attempt.connect(connector) {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        let cause = std::error::Error::source(&error).map(ToString::to_string);
        if needs_proof
            && cause
                .as_ref()
                .is_some_and(|it| it.contains("channel binding"))
        {
            return self.connect_by_certificate(&config, server);
        }
        let is_about_tls = error.to_string().contains("TLS");
        let is_turned_away = error.code().is_some_and(|code| code.code() == "28000");
        // Whoever names an authority does not mean a server that fails it to be spoken to in clear.
        let may_go_plain = mode == Mode::Prefer && self.parameters.get("sslrootcert").is_none();
        if may_go_plain && (is_about_tls || is_turned_away) {
            return plain(&mut config).map_err(|_| Refusal::Driver(error));
        }
        if is_about_tls && self.mode.is_none() && mode == Mode::Require {
            return Err(Refusal::Explained(Error::Database(format!(
                "no TLS could be set up with PostgreSQL on {} ({}), so nothing was sent. Turn TLS \
                 on there, or put sslmode=disable in pgvector_dsn to send the password and all \
                 text unencrypted",
                server.name(),
                cause.unwrap_or_default()
            ))));
        }
        Err(Refusal::Driver(error))
    }

    /// Connects to a server that has no channel binding, if the system's authorities vouch for it.
    fn connect_by_certificate(&self, config: &Config, server: &Server) -> Result<Client, Refusal> {
        let connector = tls::connector(&self.parameters, Mode::VerifyFull);
        let outcome = connector.map(|connector| config.connect(connector));
        match outcome {
            Ok(Ok(client)) => Ok(client),
            Ok(Err(error)) if !error.to_string().contains("TLS") => Err(Refusal::Driver(error)),
            _ => Err(Refusal::Explained(Error::Database(format!(
                "PostgreSQL on {} proves who it is neither by SCRAM nor by a certificate that this \
                 system trusts, so the password was not sent. Name its authority with sslrootcert \
                 in pgvector_dsn, or put sslmode=require there to believe any certificate",
                server.name()
            )))),
        }
    }

    fn mode_for(&self, server: &Server) -> Mode {
        match self.mode {
            _ if server.is_socket() => Mode::Disable,
            Some(named) => named,
            None if server.is_on_this_machine() => Mode::Prefer,
            None => Mode::Require,
        }
    }

    fn password_on(&self, server: &Server) -> Option<String> {
        let parameters = &self.parameters;
        if let Some(password) = parameters.get("password") {
            return Some(password.to_owned());
        }
        let file = parameters.file("passfile")?;
        let user = parameters
            .get("user")
            .map(str::to_owned)
            .or_else(|| whoami::username().ok())?;
        let database = parameters.get("dbname").unwrap_or(&user);
        let host = match SOCKET_FOLDERS.contains(&server.host.as_str()) {
            true => "localhost".into(),
            false => server.name(),
        };
        password_for(&file, [&host, &server.port.to_string(), database, &user])
    }
}

fn servers_in(parameters: &Parameters) -> Result<Vec<Server>> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|key| parameters.list(key));
    let count = hosts.len().max(addresses.len()).max(1);
    let is_matched = |list: &[&str]| list.is_empty() || list.len() == count;
    if !is_matched(&hosts) || !is_matched(&addresses) || !(is_matched(&ports) || ports.len() == 1) {
        return Err(Error::invalid(
            "PostgreSQL's host, hostaddr and port must list as many items each",
        ));
    }
    let server = |at: usize| {
        let address = addresses.get(at).filter(|it| !it.is_empty());
        let port = ports.get(at).or(ports.first()).filter(|it| !it.is_empty());
        Some(Server {
            host: hosts.get(at).copied().unwrap_or_default().to_owned(),
            address: address.map(|it| it.parse()).transpose().ok()?,
            port: port.map_or(Ok(DEFAULT_PORT), |it| it.parse()).ok()?,
        })
    };
    (0..count)
        .map(server)
        .collect::<Option<_>>()
        .ok_or_else(unreadable)
}

fn common_settings(parameters: &Parameters) -> Result<Config> {
    let mut config = Config::new();
    if let Some(user) = parameters.get("user") {
        config.user(user);
    }
    if let Some(database) = parameters.get("dbname") {
        config.dbname(database);
    }
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = parameters.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let openings = [
        ("postgres", SslNegotiation::Postgres),
        ("direct", SslNegotiation::Direct),
    ];
    if let Some(opening) = parameters.choice("sslnegotiation", &openings)? {
        config.ssl_negotiation(opening);
    }
    // To libpq, zero means no limit, or the system's own.
    let positive = |key: &str, default: u64| {
        let given = parameters
            .number::<i64>(key)?
            .map(|it| it.max(0).unsigned_abs());
        Ok::<_, Error>(Some(given.unwrap_or(default)).filter(|it| *it > 0))
    };
    config.keepalives(positive("keepalives", 1)?.is_some());
    if let Some(seconds) = positive("connect_timeout", CONNECT_SECONDS)? {
        config.connect_timeout(Duration::from_secs(seconds));
    }
    if let Some(seconds) = positive("keepalives_idle", SILENT_SECONDS)? {
        config.keepalives_idle(Duration::from_secs(seconds));
    }
    if let Some(seconds) = positive("keepalives_interval", SILENT_SECONDS / 3)? {
        config.keepalives_interval(Duration::from_secs(seconds));
    }
    if let Some(count) = positive("keepalives_count", 3)? {
        config.keepalives_retries(count.try_into().unwrap_or(u32::MAX));
    }
    if let Some(milliseconds) = positive("tcp_user_timeout", 2000 * SILENT_SECONDS)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds));
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::super::parameters::Environment;
    use super::*;

    fn login(dsn: &str, home: &Path, variables: &[(&str, &str)]) -> Result<Login> {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|it| it.0 == name)
                .map(|it| it.1.to_owned())
        };
        let environment = Environment {
            variable: &variable,
            home: home.into(),
        };
        Login::new(Parameters::gather(dsn, Some(&environment))?)
    }

    #[test]
    fn only_this_machine_or_a_named_mode_goes_without_tls() {
        for (dsn, variables, expected) in [
            ("host=db.example", &[][..], &[Mode::Require][..]),
            ("host=db.example hostaddr=127.0.0.1", &[], &[Mode::Require]),
            ("host=localhost hostaddr=192.0.2.1", &[], &[Mode::Require]),
            (
                "postgresql://[::1]:1,db.example/x",
                &[],
                &[Mode::Prefer, Mode::Require],
            ),
            ("dbname=x", &[("PGHOST", "db.example")], &[Mode::Require]),
            (
                "host=db.example sslmode=prefer",
                &[("PGSSLMODE", "require")],
                &[Mode::Prefer],
            ),
            (
                "host=localhost",
                &[("PGSSLMODE", "verify-full")],
                &[Mode::VerifyFull],
            ),
            ("host=localhost", &[("PGREQUIRESSL", "1")], &[Mode::Require]),
            (
                "host=localhost sslrootcert=system",
                &[],
                &[Mode::VerifyFull],
            ),
            ("host=/run/db sslmode=require", &[], &[Mode::Disable]),
        ] {
            let login = login(dsn, Path::new(""), variables).unwrap();
            let modes = Vec::from_iter(login.servers.iter().map(|it| login.mode_for(it)));
            assert_eq!(modes, expected, "{dsn}");
        }
    }

    #[test]
    fn the_dsn_beats_its_service_and_that_beats_the_environment() {
        let home = tempfile::tempdir().unwrap();
        let services = "[other]\nport=1\n# note\n[team]\nhost=db.example\nport=6432\nuser=bob\n[last]\ndbname=no";
        let file = home.path().join("services");
        std::fs::write(&file, services).unwrap();
        let variables = [
            ("PGSERVICEFILE", file.to_str().unwrap()),
            ("PGPORT", "2"),
            ("PGDATABASE", "team"),
        ];
        let dsn = "service=team user = ada gssencmode=disable keepalives_count=7 tcp_user_timeout=900 \
                   target_session_attrs=primary password='p \\'q'";
        let found = login(dsn, home.path(), &variables).unwrap();
        let server = &found.servers[0];
        assert_eq!((server.name().as_str(), server.port), ("db.example", 6432));
        assert_eq!(found.password_on(server).unwrap(), "p 'q");
        let config = &found.common;
        assert_eq!(
            (config.get_user(), config.get_dbname()),
            (Some("ada"), Some("team"))
        );
        assert_eq!(config.get_keepalives_retries(), Some(7));
        assert_eq!(
            config.get_tcp_user_timeout(),
            Some(&Duration::from_millis(900))
        );
        for (dsn, named) in [
            ("service=none", "none"),
            ("gssencmode=require", "gssencmode"),
            ("requirepeer=x", "requirepeer"),
        ] {
            let error = login(dsn, home.path(), &variables).err().unwrap();
            assert!(error.to_string().contains(named), "{error}");
        }
    }
}
