//! The `hooks` object of a host's settings.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstArray, CstObject};
use serde_json::{Value, json};

use super::json::{input, object, object_or_new, property, prune, remove, set, strings};
use super::{Earlier, Wired, Wish};
use crate::hosts::{Event, Host};
use crate::render::json::merged;
use crate::render::{counted, shell_word};
use crate::setup::launch;

const HOOKS: &str = "hooks";

const MATCHER: &str = "matcher";

const ARGUMENTS: &str = "args";

const VERSION: &str = "version";

struct Handler {
    event: String,
    node: CstObject,
    group: Option<CstObject>,
    value: Value,
}

impl Handler {
    fn all(hooks: &CstObject) -> Vec<Self> {
        let objects = |list: CstArray| {
            list.elements()
                .into_iter()
                .filter_map(|element| element.as_object())
        };
        let mut handlers = Vec::new();
        for (event, list) in hooks
            .properties()
            .iter()
            .filter_map(|each| each.decoded_name().zip(each.array_value()))
        {
            for element in objects(list) {
                let (group, nodes) = match element.array_value(HOOKS) {
                    Some(inner) => (Some(element), objects(inner).collect()),
                    None => (None, vec![element]),
                };
                handlers.extend(nodes.into_iter().map(|node| {
                    let value = node.to_serde_value().unwrap_or_default();
                    Self {
                        event: event.clone(),
                        node,
                        group: group.clone(),
                        value,
                    }
                }));
            }
        }
        handlers
    }

    /// Makes an element for the event's list that holds this handler alone.
    fn element(&self) -> Value {
        let Some(mut group) = self.group.as_ref().and_then(CstObject::to_serde_value) else {
            return self.value.clone();
        };
        group[HOOKS] = json!([self.value]);
        group
    }

    /// Returns its command line. For one that is started with no shell, it is the line that would do
    /// the same.
    fn line(&self, host: Host) -> String {
        let key = host.installation().command_key();
        if !self.has_arguments() {
            return self.value[key].as_str().unwrap_or_default().to_owned();
        }
        let words = strings(&self.value, &[key, ARGUMENTS]);
        Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
    }

    fn has_arguments(&self) -> bool {
        self.value[ARGUMENTS].is_array()
    }

    /// Makes it run `line`, or else `words` with no shell.
    fn set_command(&self, host: Host, line: &str, words: Option<&[String]>) {
        let key = host.installation().command_key();
        match words {
            Some([program, arguments @ ..]) => {
                set(&self.node, key, &json!(program));
                set(&self.node, ARGUMENTS, &json!(arguments));
            }
            _ => {
                set(&self.node, key, &json!(line));
                remove(&self.node, ARGUMENTS);
            }
        }
    }

    /// Returns the program and its flags, if `setup` could have written this handler.
    fn our_words(&self, host: Host) -> Option<Vec<String>> {
        let mut events = host.installation().events().iter();
        let &(_, event) = events.find(|(name, _)| *name == self.event)?;
        let fires_as_ours = match self.element()[MATCHER].as_str() {
            None | Some("" | "*") => true,
            own => own == matcher_of(host, &self.event, event),
        };
        launch::hook_words(&self.line(host)).filter(|_| fires_as_ours)
    }

    fn calls_python(&self) -> bool {
        launch::calls_python(
            &strings(&self.value, &["command", "args", "bash", "powershell"]).join(" "),
        )
    }

    fn remove(self) {
        self.node.remove();
        let is_empty = |group: &CstObject| {
            group
                .array_value(HOOKS)
                .is_some_and(|list| list.elements().is_empty())
        };
        self.group
            .filter(is_empty)
            .into_iter()
            .for_each(CstObject::remove);
    }
}

/// Returns the pattern that limits our hook at an event to some tools.
fn matcher_of(host: Host, name: &str, event: Event) -> Option<&'static str> {
    match host.installation().guard() {
        Some((guard, own_tools)) if guard == name => Some(own_tools),
        _ => (host.installation().tool_matcher()).filter(|_| event == Event::Tool),
    }
}

fn list_or_new(host: Host, hooks: &CstObject, event: &str) -> Result<CstArray> {
    property(hooks, event)?;
    hooks
        .array_value_or_create(event)
        .with_context(|| format!("{}.{event} is not a list", host.installation().hook_table()))
}

/// Adds or updates our hook for each of the host's events, and deals with the Python package's.
pub fn wire(host: Host, root: &CstObject, wish: Wish<'_>, wired: &mut Wired) -> Result<()> {
    match property(root, VERSION)? {
        Some(_) => wired.earlier.keys.push(VERSION.into()),
        None if host.installation().versions_hooks() => set(root, VERSION, &json!(1)),
        None => {}
    }
    let hooks = object_or_new(root, host.installation().hook_table(), &mut wired.earlier)?;
    wired.earlier.keys.extend(
        hooks
            .properties()
            .iter()
            .filter_map(|each| each.decoded_name()),
    );

    let handlers = Handler::all(&hooks);
    let mut added = 0;
    let mut updated = 0;
    for &(event, hook) in host.installation().events() {
        let list = list_or_new(host, &hooks, event)?;
        let line = wish.launch.hook_line(host, hook);
        let without_shell = wish.launch.hook_without_shell(host, hook);
        let of_event = handlers.iter().filter(|handler| handler.event == event);
        let ours: Vec<_> = of_event
            .filter_map(|handler| Some((handler, handler.our_words(host)?)))
            .collect();
        if ours.is_empty() {
            // Codex files its trust under a handler's position, so ours goes last.
            let matcher =
                matcher_of(host, event, hook).map_or(json!({}), |it| json!({MATCHER: it}));
            let mut entry = host.installation().hook_entry(&line, hook);
            if let Some([program, arguments @ ..]) = without_shell.as_deref() {
                entry[HOOKS][0][host.installation().command_key()] = json!(program);
                entry[HOOKS][0][ARGUMENTS] = json!(arguments);
            }
            list.append(input(&merged(matcher, entry)));
            added += 1;
        }
        for (handler, words) in ours {
            wish.launch.check_palace(&words, None)?;
            wired.note_program(&words[0]);
            wired
                .earlier
                .hooks
                .push((handler.event.clone(), handler.element()));
            // A line that differs only in its quotes stays, since a host may trust it by its hash.
            if shlex::split(&handler.line(host)) != shlex::split(&line)
                || without_shell.is_some() && !handler.has_arguments()
            {
                handler.set_command(host, &line, without_shell.as_deref());
                updated += 1;
            }
        }
    }
    for (verb, count) in [("add", added), ("update", updated)] {
        if count > 0 {
            wired
                .steps
                .push(format!("{verb} {}", counted(count, "hook")));
        }
    }
    handle_python(handlers, wish, wired);

    let settings = root.to_serde_value().unwrap_or_default();
    if host.installation().disables_hooks(&settings) {
        wired
            .remarks
            .push("it turns all hooks off, so nothing is saved or recalled by itself".into());
    }
    Ok(())
}

fn handle_python(mut handlers: Vec<Handler>, wish: Wish<'_>, wired: &mut Wired) {
    handlers.retain(Handler::calls_python);
    wired.python_hooks = handlers.len();
    if handlers.is_empty() {
        return;
    }
    let hooks = counted(handlers.len() as u64, "hook");
    if wish.replaces_python {
        wired
            .steps
            .push(format!("remove {hooks} of the Python package"));
        wired.earlier.hooks.extend(
            handlers
                .iter()
                .map(|handler| (handler.event.clone(), handler.element())),
        );
        handlers.into_iter().for_each(Handler::remove);
    } else {
        wired.remarks.push(format!(
            "it keeps {hooks} of the Python package, which cannot save to this palace"
        ));
    }
}

/// Takes our hooks out, and puts back those that they replaced.
pub fn unwire(host: Host, root: &CstObject, earlier: &Earlier) -> Result<()> {
    let table = host.installation().hook_table();
    let Some(hooks) = object(root, table)? else {
        return Ok(());
    };
    let mut absent = earlier.hooks.clone();
    for handler in Handler::all(&hooks) {
        match absent
            .iter()
            .position(|(event, element)| *event == handler.event && *element == handler.element())
        {
            Some(at) => drop(absent.remove(at)),
            None if handler.our_words(host).is_some() => handler.remove(),
            None => {}
        }
    }
    for (event, element) in &absent {
        list_or_new(host, &hooks, event)?.append(input(element));
    }
    host.installation()
        .events()
        .iter()
        .for_each(|(event, _)| prune(&hooks, event, earlier));
    prune(root, table, earlier);
    // Any hook that is left needs the version too.
    if host.installation().versions_hooks()
        && root.get(table).is_none()
        && !earlier.keys.iter().any(|key| key == VERSION)
    {
        remove(root, VERSION);
    }
    Ok(())
}
