//! A tool's definition. One list of parameters gives both its schema and the checking of its
//! arguments.

use std::cell::OnceCell;
use std::path::PathBuf;

use model::redact::secrets;
use model::{Error, Job};
use palace::Palace;
use palace::placement::{Identity, Stated};
use serde_json::{Map, Value, json};
use store::disk;

use super::ToolContext;
use super::path_policy::PathPolicy;
use super::workspace::{OpenProject, Roots};
use crate::app::config::Config;

use crate::render::events;
use crate::render::json::merged;

/// The tools of the full set that fetch by id. They alone give secrets to a model.
const VERBATIM_TOOLS: [&str; 3] = [
    "mempalace_get_drawer",
    "mempalace_get_drawers",
    "mempalace_artifact_get",
];

/// The tools that one server offers.
pub struct Toolset {
    /// The name that the server gives itself.
    pub server: &'static str,
    /// What the server tells a client about using them.
    pub instructions: Option<&'static str>,
    pub tools: Vec<&'static Tool>,
    pub prompts: &'static [Prompt],
}

/// A request that a user can pick in their host, and that is then sent as theirs.
pub struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    pub text: &'static str,
    /// The tool that it needs, without which it is not offered.
    pub tool: &'static str,
}

/// One tool: its listing, its parameters and the function that runs it.
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub params: &'static [Param],
    pub effect: Effect,
    /// Whether its payload has a `success` key, as 3.11.0's has.
    pub tells_success: bool,
    /// Runs a call and returns its payload. A string is sent as it is; anything else as indented
    /// JSON.
    pub run: fn(&Call<'_>) -> Result<Value, Failure>,
}

/// What a tool does to the palace, which decides whether and when it may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It changes nothing.
    Reads,
    /// Only reads, and may sleep until somebody else writes.
    Waits,
    /// It writes quickly, and is kept in order with the requests around it.
    Writes,
    /// It is like `Writes`, and removes or overwrites something.
    Destroys,
    /// It writes for so long that later requests go ahead of it.
    Works,
}

/// The type of a parameter.
#[derive(Debug, Clone, Copy)]
pub enum Type {
    Text,
    /// One of these strings.
    OneOf(&'static [&'static str]),
    Integer,
    Number,
    Boolean,
    /// A list of strings.
    Texts,
    /// An object with these fields. The tool checks them, so that one bad part need not fail the
    /// whole call.
    Record(&'static [Param]),
    /// A list of such objects.
    Records(&'static [Param]),
}

/// One parameter of a tool.
#[derive(Debug, Clone, Copy)]
pub struct Param {
    name: &'static str,
    kind: Type,
    is_required: bool,
    /// What the schema says of it. It is empty where the name says it all: every word here costs
    /// each agent tokens.
    description: &'static str,
}

/// Declares a parameter that every call must give.
pub const fn required(name: &'static str, kind: Type, description: &'static str) -> Param {
    Param {
        name,
        kind,
        is_required: true,
        description,
    }
}

/// Declares a parameter that a call may leave out.
pub const fn optional(name: &'static str, kind: Type, description: &'static str) -> Param {
    Param {
        name,
        kind,
        is_required: false,
        description,
    }
}

/// Why a call gave no payload.
pub enum Failure {
    /// The call does not fit the schema.
    Arguments(String),
    /// An ordinary result, marked as an error. `details` are further keys of its payload.
    Refused { message: String, details: Value },
}

impl Failure {
    /// Makes a refusal with no details.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused {
            message: message.into(),
            details: Value::Null,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused {
            message: error.to_string(),
            details: events::details(&error),
        }
    }
}

impl Effect {
    /// Tells whether the tool leaves the palace as it is.
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Reads | Self::Waits)
    }
}

impl Type {
    fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::OneOf(choices) => json!({"type": "string", "enum": choices}),
            Self::Integer => json!({"type": "integer"}),
            Self::Number => json!({"type": "number"}),
            Self::Boolean => json!({"type": "boolean"}),
            Self::Record(fields) => object_schema(fields).into(),
            Self::Records(fields) => json!({"type": "array", "items": object_schema(fields)}),
            Self::Texts => json!({"type": "array", "items": {"type": "string"}}),
        }
    }

    /// Converts a value to this type, or says what was expected. Hosts send numbers and booleans as
    /// strings. Nothing else is guessed: a guess at `apply` deletes data.
    fn coerce(self, value: Value) -> Result<Value, String> {
        let (coerced, expected) = match (self, value) {
            (Self::Text, value) => (value.is_string().then_some(value), "a string".into()),
            (Self::OneOf(choices), value) => (
                value
                    .as_str()
                    .is_some_and(|text| choices.contains(&text))
                    .then_some(value),
                format!("one of {}", choices.join(", ")),
            ),
            (Self::Integer, Value::String(text)) => (
                text.trim().parse::<i64>().ok().map(Value::from),
                "an integer".into(),
            ),
            (Self::Integer, value) => {
                let whole = value
                    .as_i64()
                    .or(value.as_f64().map(|number| number as i64))
                    .or(value.as_bool().map(i64::from));
                (whole.map(Value::from), "an integer".into())
            }
            (Self::Number, value) => {
                let number = value
                    .as_f64()
                    .or_else(|| value.as_str()?.trim().parse().ok());
                (
                    number
                        .filter(|number: &f64| number.is_finite())
                        .map(Value::from),
                    "a number".into(),
                )
            }
            (Self::Boolean, value) => {
                let truth = value
                    .as_bool()
                    .or_else(|| value.as_str()?.trim().to_lowercase().parse().ok());
                (truth.map(Value::from), "true or false".into())
            }
            (Self::Record(_), value) => (value.is_object().then_some(value), "an object".into()),
            (Self::Records(_), value) => (
                value.is_array().then_some(value),
                "a list of objects".into(),
            ),
            (Self::Texts, value) => (
                value
                    .as_array()
                    .is_some_and(|items| items.iter().all(Value::is_string))
                    .then_some(value),
                "a list of strings".into(),
            ),
        };
        coerced.ok_or(expected)
    }
}

fn object_schema(params: &[Param]) -> Map<String, Value> {
    let property = |param: &Param| {
        let description = if param.description.is_empty() {
            Value::Null
        } else {
            json!({"description": param.description})
        };
        (param.name, merged(param.kind.schema(), description))
    };
    let mut schema = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), params.iter().map(property).collect()),
    ]);
    let required: Vec<_> = params
        .iter()
        .filter(|param| param.is_required)
        .map(|param| param.name)
        .collect();
    schema.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
    schema
}

impl Tool {
    /// Returns the JSON Schema of the tool's arguments.
    pub fn input_schema(&self) -> Map<String, Value> {
        object_schema(self.params)
    }

    /// Checks the arguments and runs the tool. Returns its payload with the secrets masked, and with
    /// `success` if it tells that.
    pub fn call(
        &self,
        tool_context: &ToolContext,
        arguments: Map<String, Value>,
        job: &Job<'_>,
    ) -> Result<Value, Failure> {
        let arguments = self.checked(arguments)?;
        let verdict = |success: bool| {
            if self.tells_success {
                json!({"success": success})
            } else {
                json!({})
            }
        };
        let ToolContext {
            palace,
            config,
            path_policy,
            project,
            identity,
            roots,
            forwarder,
            ..
        } = tool_context;
        let call = Call {
            palace,
            config,
            path_policy,
            job,
            stated_project: project.as_deref().map(|wing| Stated {
                wing,
                identity,
                directory: None,
            }),
            roots,
            open_project: OnceCell::new(),
            arguments,
        };
        // An agent cites the prompt that it is answering, which no hook has had the chance to save.
        if let Some(save_open_turns) = tool_context.save_open_turns
            && call.option("quote").is_some()
        {
            save_open_turns(config);
        }
        let mut outcome = match forwarder.as_ref().filter(|forwarder| forwarder.takes(self)) {
            Some(forwarder) => {
                let project = call.project()?;
                let identity = match project.as_deref().zip(call.folder()?) {
                    Some((wing, folder)) => palace.miner().identity_of(wing, &folder)?,
                    None => Identity::default(),
                };
                let teams = forwarder.call(self, &call.arguments, project.as_deref(), &identity);
                if teams.is_ok() && forwarder.leaves_a_share(self) {
                    let at_home = Call {
                        palace: &forwarder.own_palace,
                        open_project: OnceCell::new(),
                        ..call
                    };
                    // Mostly it has no such drawer.
                    if let Err(Failure::Refused { message, .. }) = (self.run)(&at_home) {
                        tracing::debug!("on this machine: {message}");
                    }
                }
                teams
            }
            None => (self.run)(&call),
        };
        if let Ok(payload)
        | Err(Failure::Refused {
            details: payload, ..
        }) = &mut outcome
            && !VERBATIM_TOOLS.contains(&self.name)
        {
            secrets::mask_json(payload);
        }
        match outcome {
            Ok(payload) if self.tells_success => Ok(merged(verdict(true), payload)),
            Err(Failure::Refused { message, details }) => Err(Failure::Refused {
                message,
                details: merged(verdict(false), details),
            }),
            outcome => outcome,
        }
    }

    /// Checks the arguments against the parameters. Null is the same as absent.
    fn checked(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, Failure> {
        let mut checked = Map::new();
        // Some hosts add `wait_for_previous` to every call.
        for (name, value) in arguments
            .into_iter()
            .filter(|(name, _)| name != "wait_for_previous")
        {
            let Some(param) = self.params.iter().find(|param| param.name == name) else {
                let known: Vec<_> = self.params.iter().map(|param| param.name).collect();
                return Err(Failure::Arguments(format!(
                    "{} has no argument {name:?}. It takes: {}",
                    self.name,
                    known.join(", ")
                )));
            };
            if !value.is_null() {
                let value = param
                    .kind
                    .coerce(value)
                    .map_err(|expected| Failure::Arguments(format!("{name} must be {expected}")))?;
                checked.insert(name, value);
            }
        }
        match self
            .params
            .iter()
            .find(|param| param.is_required && !checked.contains_key(param.name))
        {
            Some(missing) => Err(Failure::Arguments(format!(
                "{} needs the argument {}",
                self.name, missing.name
            ))),
            None => Ok(checked),
        }
    }
}

/// One call, whose arguments have been checked against the tool's parameters.
pub struct Call<'a> {
    pub palace: &'a Palace,
    pub config: &'a Config,
    /// Every path that a client names goes through this before anything looks at it.
    pub path_policy: &'a PathPolicy,
    pub job: &'a Job<'a>,
    stated_project: Option<Stated<'a>>,
    roots: &'a Roots,
    /// Found when it is first needed, since that reads every project of the palace.
    open_project: OnceCell<Option<OpenProject>>,
    arguments: Map<String, Value>,
}

impl Call<'_> {
    /// Returns the wing of the project that the client is working on, if there is one. A remote
    /// client's is known only if it says.
    pub fn project(&self) -> Result<Option<String>, Failure> {
        Ok(match self.stated_project {
            Some(stated) => Some(self.palace.miner().wing_of_stated(stated)?),
            None => self.open_project()?.map(|open| open.wing.clone()),
        })
    }

    /// Returns [`Self::project`] for a call that writes there unless it names a `wing`. A remote
    /// client's project is stored first, so that no other gets its wing.
    pub fn project_to_write_in(&self) -> Result<Option<String>, Failure> {
        match self
            .stated_project
            .filter(|_| self.option("wing").is_none())
        {
            Some(stated) => Ok(Some(self.palace.miner().admit(stated)?)),
            None => self.project(),
        }
    }

    /// Returns the folder of the project that a client on this machine is working on.
    pub fn folder(&self) -> Result<Option<PathBuf>, Failure> {
        Ok(self.open_project()?.map(|open| open.folder.clone()))
    }

    fn open_project(&self) -> Result<Option<&OpenProject>, Failure> {
        if matches!(self.path_policy, PathPolicy::Local) && self.open_project.get().is_none() {
            let found = self.roots.open_project(self.palace)?;
            self.open_project.get_or_init(|| found);
        }
        Ok(self.open_project.get().and_then(Option::as_ref))
    }

    /// Returns whether the client has yet to say where it is working.
    pub fn awaits_roots(&self) -> bool {
        matches!(self.roots, Roots::Awaited)
    }

    /// Returns a required string.
    pub fn text(&self, name: &str) -> &str {
        self.given(name).unwrap_or_default()
    }

    /// Returns an optional string, even if it is empty.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.arguments.get(name)?.as_str()
    }

    /// Returns an optional string, and takes a blank one as absent.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.given(name).filter(|text| !text.trim().is_empty())
    }

    /// Returns the argument `source_file` as the palace spells it.
    pub fn source_file(&self) -> Option<String> {
        self.option("source_file").map(disk::source_text)
    }

    /// Returns a list of strings, which is empty if it was not given.
    pub fn texts(&self, name: &str) -> Vec<&str> {
        self.arguments
            .get(name)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// Returns an object, or a list of them.
    pub fn record(&self, name: &str) -> Option<&Value> {
        self.arguments.get(name)
    }

    /// Returns an integer or its default, clamped into `range`.
    pub fn integer(&self, name: &str, default: u64, range: std::ops::RangeInclusive<u64>) -> u64 {
        let given = self
            .arguments
            .get(name)
            .and_then(Value::as_i64)
            .map(|number| number.max(0) as u64);
        given.unwrap_or(default).clamp(*range.start(), *range.end())
    }

    /// Returns an optional number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.arguments.get(name)?.as_f64()
    }

    /// Returns an optional boolean.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.arguments.get(name)?.as_bool()
    }
}
