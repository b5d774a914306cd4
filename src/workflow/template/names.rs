//! Which names a key's template may use. They are checked at load, so that a typo in an untaken
//! branch, or in a task that is rendered late, is found before any agent is paid for.

use serde_json::{Map, Value};

use super::engine::Syntax;
use super::scan::Reference;
use crate::workflow::suggest::{nearest, suggestion};
use crate::workflow::{Diagnostic, Span};

pub const NAMES: [&str; 6] = ["vars", "item", "items", "task", "needs", "file"];

/// What a template's output is used as, which decides how values are quoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Text,
    Command,
    Pattern,
}

/// How one key's template is rendered, and which names it may use besides `vars`.
#[derive(Clone, Copy)]
pub struct KeyRules<'a> {
    pub mode: Mode,
    pub vars: &'a Map<String, Value>,
    /// `task` and `file`.
    pub task: bool,
    pub needs: bool,
    pub item: bool,
    pub items: bool,
}

impl<'a> KeyRules<'a> {
    pub fn only_vars(vars: &'a Map<String, Value>, mode: Mode) -> Self {
        Self {
            mode,
            vars,
            task: false,
            needs: false,
            item: false,
            items: false,
        }
    }

    /// For text in a task that has no `for_each`.
    pub fn for_task(vars: &'a Map<String, Value>) -> Self {
        Self {
            task: true,
            needs: true,
            ..Self::only_vars(vars, Mode::Text)
        }
    }

    pub fn in_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub(super) fn syntax(&self) -> Syntax {
        match self.mode {
            Mode::Text => Syntax::Text,
            Mode::Command | Mode::Pattern => Syntax::Quoted,
        }
    }

    fn has(&self, name: &str) -> bool {
        match name {
            "vars" => true,
            "task" | "file" => self.task,
            "needs" => self.needs,
            "item" => self.item,
            "items" => self.items,
            // minijinja itself defines these.
            "range" | "dict" | "debug" | "namespace" => true,
            "loop" | "self" | "super" | "caller" | "varargs" | "kwargs" => true,
            _ => false,
        }
    }

    pub fn allows(&self, reference: &Reference) -> bool {
        match &reference.path[..] {
            [vars, name, ..] if vars == "vars" => self.vars.contains_key(name),
            path => self.has(&path[0]),
        }
    }

    /// The error for a reference that is not allowed, in the text at `body`.
    pub fn error(&self, reference: &Reference, body: &Span) -> Diagnostic {
        let place = body.within(reference.bytes.clone());
        match &reference.path[..] {
            [vars, name, ..] if vars == "vars" => {
                let near = suggestion(name, self.vars.keys().map(String::as_str));
                undefined(&format!("vars.{name}"), &place)
                    .help(near.unwrap_or_else(|| format!("declare it: `vars: {{ {name}: .. }}`")))
            }
            path => undefined(&path[0], &place).help(self.undefined_help(&path[0])),
        }
    }

    /// Reports a name with a `-`, such as `needs.my-task`, which minijinja reads as a subtraction.
    pub fn dash_error(&self, reference: &Reference, body: &Span) -> Option<Diagnostic> {
        let [name, start] = &reference.path[..] else {
            return None;
        };
        let field = format!("{start}{}", reference.dash_suffix);
        let is_meant = name == "needs" || name == "vars" && self.vars.contains_key(&field);
        (is_meant && !reference.dash_suffix.is_empty()).then(|| {
            let bytes = reference.bytes.start..reference.bytes.end + reference.dash_suffix.len();
            let message = format!("`{name}.{field}` would be read as a subtraction");
            Diagnostic::error("undefined", message)
                .label(&body.within(bytes), "this name holds a `-`")
                .help(format!("write `{name}[\"{field}\"]`"))
        })
    }

    fn undefined_help(&self, name: &str) -> String {
        let visible = NAMES.into_iter().filter(|name| self.has(name));
        match name {
            _ if self.vars.contains_key(name) => format!("did you mean `vars.{name}`?"),
            "needs" if self.task => {
                "patterns cannot use `needs`: what a task owns is known before anything runs. \
                To make tasks from a result, use `for_each: { from: .. }` and `item`"
                    .to_owned()
            }
            "item" if self.task => "only a task with `for_each` has an `item`".to_owned(),
            "items" if self.item => {
                "only a task with `batch` has `items`; did you mean `item`?".to_owned()
            }
            "items" if self.task => {
                "only a task with `for_each` and `batch` has `items`".to_owned()
            }
            _ => match nearest(name, visible.clone()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "this key sees `{}`. To keep braces as they are, put them between `{{% raw %}}` and `{{% endraw %}}`",
                    visible.collect::<Vec<_>>().join("`, `"),
                ),
            },
        }
    }
}

pub fn undefined(name: &str, place: &Span) -> Diagnostic {
    Diagnostic::error("undefined", format!("`{name}` is not defined")).label(place, "used here")
}
