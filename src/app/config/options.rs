//! The keys of `config.json` as types, with the environment laid over them.
//!
//! Unknown keys are ignored, so a file of MemPalace 3.11.0 is valid. A number that cannot be used
//! counts as unset. A switch, path or text that cannot be used is an error, because its default
//! could save or send what the user meant to keep private.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use anyhow::{Context, Result};
use palace::language::Language;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::env::{self, variable};

/// Named lists of words, in the order in which they were written.
pub type WordLists = Vec<(String, Vec<String>)>;

/// Every setting that this program reads. `docs/configuration.md` says what each means.
///
/// Each key that is serialised can also be given as `MEMPALACE_` and the key in capitals, which
/// beats the file.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Options {
    /// The palace's folder, as the file has it. Flags and variables have an order of their own,
    /// which `Config` applies.
    #[serde(skip_serializing)]
    pub palace_path: Option<String>,
    /// The backend's name, as the file has it. `Config` applies the flag and the variable.
    #[serde(skip_serializing)]
    pub backend: Option<String>,
    #[serde(deserialize_with = "text")]
    pub pgvector_dsn: Option<String>,
    #[serde(deserialize_with = "text")]
    pub pgvector_namespace: Option<String>,
    #[serde(deserialize_with = "text")]
    pub pgvector_shared_namespace: Option<String>,
    #[serde(deserialize_with = "text")]
    pub collection_name: Option<String>,

    #[serde(deserialize_with = "text")]
    pub embedding_model: Option<String>,
    #[serde(deserialize_with = "number")]
    pub embedding_threads: Option<usize>,
    #[serde(deserialize_with = "text")]
    pub embedding_api_url: Option<String>,
    #[serde(deserialize_with = "text")]
    pub embedding_api_model: Option<String>,
    #[serde(deserialize_with = "text")]
    pub embedding_api_key: Option<String>,
    #[serde(deserialize_with = "text")]
    pub embedding_api_query_prefix: Option<String>,
    #[serde(deserialize_with = "text")]
    pub embedding_api_passage_prefix: Option<String>,
    #[serde(deserialize_with = "text")]
    pub model_dir: Option<String>,

    #[serde(deserialize_with = "off_by_default")]
    pub mask_stored_secrets: bool,
    /// Whether a repository's commit messages are left out when it is mined.
    #[serde(deserialize_with = "off_by_default")]
    pub skip_commits: bool,
    /// How many days the output of tools is kept. Without it, nothing expires.
    #[serde(deserialize_with = "number")]
    pub tool_output_days: Option<NonZeroU32>,
    #[serde(deserialize_with = "hooks", skip_serializing)]
    pub hooks: HookOptions,
    #[serde(deserialize_with = "number")]
    pub lock_wait_seconds: Option<f64>,
    #[serde(deserialize_with = "number")]
    pub max_chunks_per_file: Option<usize>,
    #[serde(deserialize_with = "text")]
    pub ocr_languages: Option<String>,
    /// The user's languages. MemPalace 3.11.0 had two keys for them, and both count.
    #[serde(deserialize_with = "codes")]
    lang: Vec<String>,
    #[serde(deserialize_with = "codes")]
    entity_languages: Vec<String>,
    #[serde(deserialize_with = "number")]
    pub daemon_retention_days: Option<u32>,

    #[serde(deserialize_with = "text")]
    pub server_url: Option<String>,
    #[serde(deserialize_with = "text")]
    pub server_token: Option<String>,
    /// Whether tokens and keys may cross a network without TLS.
    #[serde(deserialize_with = "off_by_default")]
    pub allow_plain_http: bool,
    /// The folders whose conversations go to the team's server.
    #[serde(deserialize_with = "folders")]
    pub team_projects: Vec<String>,
    /// Whether an MCP client with no project open uses that server too.
    #[serde(deserialize_with = "off_by_default")]
    pub mcp_team_without_project: bool,
    #[serde(deserialize_with = "number")]
    pub mcp_idle_hours: Option<f64>,
    #[serde(deserialize_with = "number")]
    pub sse_max_clients: Option<u16>,
    #[serde(deserialize_with = "number")]
    pub sync_interval: Option<f64>,
    #[serde(deserialize_with = "number")]
    pub sync_http_timeout: Option<f64>,

    #[serde(deserialize_with = "halls", skip_serializing)]
    pub hall_keywords: Option<WordLists>,
    #[serde(deserialize_with = "number")]
    pub hallway_min_count: Option<u32>,
    #[serde(deserialize_with = "number")]
    pub topic_tunnel_min_count: Option<usize>,
}

/// The `hooks` object. Its variables begin with `MEMPALACE_HOOKS_`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(default)]
pub struct HookOptions {
    #[serde(deserialize_with = "on_by_default")]
    pub auto_save: bool,
    #[serde(deserialize_with = "on_by_default")]
    pub silent_save: bool,
    #[serde(deserialize_with = "on_by_default")]
    pub brief: bool,
    #[serde(deserialize_with = "on_by_default")]
    pub recall: bool,
    /// Whether earlier conversations are quoted on a prompt, and not only pointed to.
    #[serde(deserialize_with = "off_by_default")]
    pub quote: bool,
    #[serde(deserialize_with = "number")]
    pub brief_tokens: Option<u64>,
    /// It has no effect, and is only reported, so no value of it is an error.
    #[serde(deserialize_with = "is_yes")]
    pub desktop_toast: bool,
    /// The folders whose conversations are not saved.
    #[serde(deserialize_with = "folders", skip_serializing)]
    pub ignore: Vec<String>,
    /// More such folders, but without the folders under them.
    #[serde(deserialize_with = "folders", skip_serializing)]
    pub ignore_exactly: Vec<String>,
}

impl Default for HookOptions {
    fn default() -> Self {
        Self {
            auto_save: true,
            silent_save: true,
            brief: true,
            recall: true,
            quote: false,
            brief_tokens: None,
            desktop_toast: false,
            ignore: Vec::new(),
            ignore_exactly: Vec::new(),
        }
    }
}

impl Options {
    /// Parses the text of a `config.json`. The error has the line and column, or names the key.
    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        // A derived struct would also take a list of its values.
        let mut json = serde_json::Deserializer::from_str(text);
        let options = json.deserialize_map(Object)?;
        json.end()?;
        match super::spelling::fault_in(&serde_json::from_str(text)?) {
            Some(fault) => Err(de::Error::custom(fault)),
            None => Ok(options),
        }
    }

    /// Lays the environment over these options. The error names the variable whose value cannot be
    /// used.
    pub(super) fn with_environment(self) -> Result<Self> {
        let hooks = match variable("MEMPALACE_HOOKS") {
            Some(text) => hooks(Value::from(text)).context("MEMPALACE_HOOKS cannot be used")?,
            None => self.hooks.clone(),
        };
        let mut options = Self {
            hooks: HookOptions {
                ignore: hooks.ignore.clone(),
                ignore_exactly: hooks.ignore_exactly.clone(),
                ..overlaid(&hooks, "MEMPALACE_HOOKS_")?
            },
            palace_path: self.palace_path.clone(),
            backend: self.backend.clone(),
            hall_keywords: self.hall_keywords.clone(),
            ..overlaid(&self, "MEMPALACE_")?
        };
        // MemPalace 3.11.0 gave this key's variable another name.
        options.hallway_min_count = variable("MEMPALACE_KG_HALLWAY_MIN_COUNT")
            .and_then(|count| count.trim().parse().ok())
            .or(options.hallway_min_count);
        for (codes, key) in [
            (&mut options.lang, "LANG"),
            (&mut options.entity_languages, "ENTITY_LANGUAGES"),
        ] {
            let older = variable(&format!("MEMPAL_{key}"));
            if let Some(text) = older.filter(|_| variable(&format!("MEMPALACE_{key}")).is_none()) {
                *codes = split_codes(&text);
            }
        }
        Ok(options)
    }

    /// Returns the user's languages. A code that has no table is passed over.
    pub fn languages(&self) -> Vec<Language> {
        let codes = self.lang.iter().chain(&self.entity_languages);
        codes.filter_map(|code| Language::named(code)).collect()
    }
}

/// Returns the serialised fields of `base`, each replaced by the variable `prefix` + KEY if that is
/// set.
fn overlaid<T: Serialize + DeserializeOwned>(base: &T, prefix: &str) -> Result<T> {
    let mut fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(base)?)?;
    for (key, value) in &mut fields {
        let name = format!("{prefix}{}", key.to_uppercase());
        if let Some(text) = variable(&name) {
            *value = text.into();
            let alone = Value::from_iter([(key.clone(), value.clone())]);
            T::deserialize(alone).with_context(|| format!("{name} cannot be used"))?;
        }
    }
    Ok(T::deserialize(Value::Object(fields))?)
}

/// Reads a list of names, or an object whose keys are names.
pub fn names(value: &Value) -> Vec<String> {
    match value {
        Value::Array(list) => list
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect(),
        Value::Object(object) => object.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

/// Reads an object whose values are lists of [`names`].
pub fn word_lists(value: &Value) -> Option<WordLists> {
    let entries = value.as_object()?.iter();
    Some(
        entries
            .map(|(key, list)| (key.clone(), names(list)))
            .collect(),
    )
}

fn halls<'de, D: Deserializer<'de>>(input: D) -> Result<Option<WordLists>, D::Error> {
    Ok(word_lists(&Value::deserialize(input)?))
}

/// Reads a list of codes, or a string that has commas between them. Anything else is no code.
fn codes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(match Value::deserialize(input)? {
        Value::String(text) => split_codes(&text),
        other => names(&other),
    })
}

fn split_codes(text: &str) -> Vec<String> {
    text.split(',').map(str::to_owned).collect()
}

/// Reads a number, bare or in a string. Anything else is `None`.
fn number<'de, D: Deserializer<'de>, T: FromStr>(input: D) -> Result<Option<T>, D::Error> {
    Ok(match Value::deserialize(input)? {
        Value::String(text) => text.trim().parse().ok(),
        other => other.to_string().parse().ok(),
    })
}

fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    input.deserialize_any(Scalar {
        expected: "a string",
        parse: |text| Some(text.to_owned()),
    })
}

fn on_by_default<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(input.deserialize_any(SWITCH)?.unwrap_or(true))
}

fn off_by_default<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(input.deserialize_any(SWITCH)?.unwrap_or(false))
}

/// Reads a word for yes. Anything else is false.
fn is_yes<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(off_by_default(Value::deserialize(input)?).unwrap_or(false))
}

fn hooks<'de, D: Deserializer<'de>>(input: D) -> Result<HookOptions, D::Error> {
    input.deserialize_any(Hooks)
}

fn folders<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    input.deserialize_any(Folders)
}

// The visitors below fail while the parser is at the faulty value, which is what gives an error its
// line and column.

const SWITCH: Scalar<bool> = Scalar {
    expected: "true or false",
    parse: env::parse_switch,
};

/// Reads a string, number or boolean by its text. Null and a blank string are `None`.
struct Scalar<T> {
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
}

impl<T> Visitor<'_> for Scalar<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        match (self.parse)(text) {
            None => Err(E::invalid_value(Unexpected::Str(text), &self)),
            parsed => Ok(parsed),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }
}

/// Reads the whole file, which must be an object.
struct Object;

impl<'de> Visitor<'de> for Object {
    type Value = Options;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Options, A::Error> {
        Options::deserialize(MapAccessDeserializer::new(map))
    }
}

/// Reads the `hooks` object, or a string that holds it as JSON, as a variable does.
struct Hooks;

impl<'de> Visitor<'de> for Hooks {
    type Value = HookOptions;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"an object such as {"auto_save": false}"#)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<HookOptions, A::Error> {
        HookOptions::deserialize(MapAccessDeserializer::new(map))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<HookOptions, E> {
        if text.trim().is_empty() {
            return Ok(HookOptions::default());
        }
        match serde_json::from_str(text) {
            Ok(object @ Value::Object(_)) => HookOptions::deserialize(object).map_err(E::custom),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<HookOptions, E> {
        Ok(HookOptions::default())
    }
}

/// Reads a list of folders, or one folder.
struct Folders;

impl<'de> Visitor<'de> for Folders {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of folders")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<String>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }

    fn visit_str<E: de::Error>(self, folder: &str) -> Result<Vec<String>, E> {
        Ok(vec![folder.to_owned()])
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<String>, E> {
        Ok(Vec::new())
    }
}
