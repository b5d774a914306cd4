//! Compiles and checks templates, and reads every file that they pull in.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::engine::Syntax;
use super::names::{NAMES, Sees};
use super::render::Renderer;
use super::scan::{Outline, Reference, next_tag};
use super::{Compiled, Expression, Template, Uses, explain, shell};
use crate::model::RepoPath;
use crate::workflow::source::Source;
use crate::workflow::suggest::nearest;
use crate::workflow::{Diagnostic, Diagnostics, Span, Spanned};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Text,
    Command,
    Pattern,
}

impl Mode {
    fn syntax(self) -> Syntax {
        match self {
            Self::Text => Syntax::Text,
            Self::Command | Self::Pattern => Syntax::Words,
        }
    }
}

/// One text as the engine holds it. Many keys may share it.
struct Unit {
    name: Arc<str>,
    source: Arc<str>,
    outline: Outline,
    error: Option<minijinja::Error>,
}

/// A unit and the place where this copy of its text is written.
type Part = (Rc<Unit>, Span);

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Name(String),
    Source(Arc<str>),
}

pub struct Compiler {
    renderer: Renderer,
    /// Both with symbolic links resolved.
    root: PathBuf,
    folder: PathBuf,
    /// The entries under `templates`, and the files read so far.
    named: HashMap<String, Spanned<Arc<str>>>,
    units: HashMap<(Syntax, Identity), Rc<Unit>>,
}

impl Compiler {
    pub fn new(root: PathBuf, folder: PathBuf) -> Self {
        Self {
            renderer: Renderer::default(),
            root,
            folder,
            named: HashMap::new(),
            units: HashMap::new(),
        }
    }

    pub fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    pub fn finish(mut self) -> Renderer {
        self.renderer.files.sort();
        self.renderer.files.dedup();
        self.renderer
    }

    /// Adds an entry of `templates`.
    pub fn define(&mut self, name: &str, source: &str, span: Span) {
        self.renderer.bodies.insert(name.into(), span.clone());
        self.named.insert(
            name.to_owned(),
            Spanned {
                value: source.into(),
                span,
            },
        );
    }

    /// Compiles a text that is written in place.
    pub fn inline(
        &mut self,
        source: &str,
        span: Span,
        mode: Mode,
        sees: Sees,
    ) -> Result<Template, Diagnostics> {
        let source: Arc<str> = source.into();
        if next_tag(&source, 0, mode.syntax()).is_none() {
            return Ok(Template::plain(source, span));
        }
        let unit = self.unit(None, source, mode);
        self.assemble((unit, span.clone()), span, mode, sees)
    }

    /// Compiles the template that `name`, written at `span`, stands for.
    pub fn named(&mut self, name: &str, span: Span, sees: Sees) -> Result<Template, Diagnostics> {
        let part = self.part(name, &span, Mode::Text)?;
        self.assemble(part, span, Mode::Text, sees)
    }

    pub fn expression(
        &mut self,
        written: &str,
        span: Span,
        sees: Sees,
    ) -> Result<Expression, Diagnostics> {
        // Other tools want braces around a condition, so people type them.
        let inner = written
            .trim()
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"));
        let (source, span) = match inner.zip(written.find("{{")) {
            Some((inner, open)) => (inner, span.within(open + 2..open + 2 + inner.len())),
            None => (written, span),
        };
        let outline = Outline::of_expression(source);
        let compile = || {
            self.renderer
                .engine(Syntax::Text)
                .compile_expression(source)
                .err()
        };
        let error = outline.overlong.is_none().then(compile).flatten();
        let unit = Unit {
            name: "".into(),
            source: source.into(),
            outline,
            error,
        };
        self.assemble((Rc::new(unit), span.clone()), span, Mode::Text, sees)
            .map(Expression)
    }

    fn unit(&mut self, name: Option<&str>, source: Arc<str>, mode: Mode) -> Rc<Unit> {
        let key = name.map_or_else(
            || Identity::Source(source.clone()),
            |name| Identity::Name(name.to_owned()),
        );
        let count = self.units.len();
        let unit = self.units.entry((mode.syntax(), key)).or_insert_with(|| {
            // No `include` can spell a NUL.
            let name = name.map_or_else(|| format!("\0{count}"), str::to_owned);
            let engine = self.renderer.engine_mut(mode.syntax());
            let outline = Outline::of_template(&source, mode.syntax());
            let compile = || {
                engine
                    .add_template_owned(name.clone(), source.to_string())
                    .err()
            };
            let error = outline.overlong.is_none().then(compile).flatten();
            Rc::new(Unit {
                name: name.into(),
                source,
                outline,
                error,
            })
        });
        unit.clone()
    }

    fn part(&mut self, name: &str, used_at: &Span, mode: Mode) -> Result<Part, Diagnostic> {
        if !self.named.contains_key(name) {
            let file = self.read_file(name, used_at)?;
            self.define(name, file.text(), Span::bytes(&file, 0..file.text().len()));
        }
        let Spanned { value, span } = self.named[name].clone();
        Ok((self.unit(Some(name), value, mode), span))
    }

    fn read_file(&mut self, name: &str, used_at: &Span) -> Result<Arc<Source>, Diagnostic> {
        let written = self.folder.join(name);
        let Some(real) = written.canonicalize().ok().filter(|real| real.is_file()) else {
            return Err(self.unknown(name, used_at));
        };
        let inside = real
            .strip_prefix(&self.root)
            .or(real.strip_prefix(&self.folder));
        let Some(inside) = inside
            .ok()
            .filter(|inside| !inside.iter().any(|part| part == ".git"))
        else {
            return Err(Diagnostic::error(
                "template-outside",
                format!("the template `{name}` is outside the repository"),
            )
            .label(used_at, format!("this leads to {}", real.display()))
            .help("move it into the repository, or into the workflow's folder"));
        };
        let source = Source::read(inside.display().to_string(), &real).map_err(|why| {
            Diagnostic::error(
                "unreadable",
                format!("cannot read the template `{name}`: {why}"),
            )
            .label(used_at, "used here")
            .help("a template is a readable text file, in UTF-8, or UTF-16 with a byte order mark")
        })?;
        // A link and its target both decide what the template says.
        let link = written
            .parent()
            .and_then(|dir| Some(dir.canonicalize().ok()?.join(written.file_name()?)));
        let paths = link
            .iter()
            .chain([&real])
            .filter_map(|path| path.strip_prefix(&self.root).ok());
        let as_repo_path = |path: &Path| RepoPath::new(path.as_os_str().as_encoded_bytes());
        self.renderer.files.extend(paths.map(as_repo_path));
        Ok(source)
    }

    fn unknown(&self, name: &str, used_at: &Span) -> Diagnostic {
        let folder = Path::new(name).parent().unwrap_or(Path::new(""));
        let beside = self
            .folder
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let beside = beside.map(|entry| folder.join(entry.file_name()).display().to_string());
        let mut known: Vec<_> = self.named.keys().cloned().chain(beside).collect();
        known.sort();
        let help = match nearest(
            name,
            known
                .iter()
                .map(String::as_str)
                .filter(|known| *known != name),
        ) {
            Some(near) => format!("did you mean `{near}`?"),
            None if name.trim().contains(char::is_whitespace) => {
                "for text that is written in place, use `brief`".to_owned()
            }
            None => {
                "name an entry of `templates`, or a file by its path from the workflow's folder"
                    .to_owned()
            }
        };
        Diagnostic::error("unknown-template", "there is no such template")
            .label(used_at, "not found")
            .help(help)
    }

    /// `top` and all that it pulls in, each once.
    fn closure(&mut self, top: Part, mode: Mode, found: &mut Diagnostics) -> Vec<Part> {
        let mut seen = HashSet::from([top.0.name.to_string()]);
        let (mut parts, mut next) = (vec![top], 0);
        while let Some((unit, body)) = parts.get(next).cloned() {
            next += 1;
            for include in &unit.outline.includes {
                let place = body.within(include.bytes.clone());
                let Some(name) = &include.name else {
                    found.push(explain::computed_name(&place));
                    continue;
                };
                if seen.insert(name.clone()) {
                    match self.part(name, &place, mode) {
                        Ok(part) => parts.push(part),
                        Err(missing)
                            if include.ignore_missing && missing.code == "unknown-template" => {}
                        Err(fault) => found.push(fault),
                    }
                }
            }
        }
        parts
    }

    fn assemble(
        &mut self,
        top: Part,
        span: Span,
        mode: Mode,
        sees: Sees,
    ) -> Result<Template, Diagnostics> {
        let mut found = Diagnostics::default();
        let parts = self.closure(top, mode, &mut found);
        let mut uses = Uses::default();
        for part in &parts {
            let faults = self.form_faults(part, mode, sees);
            if faults.is_empty() {
                self.check_names(part, &parts, mode, sees, &mut uses, &mut found);
            }
            found.extend(faults);
        }
        let ((top, body), included) = (&parts[0], &parts[1..]);
        // What is included may open or close a quote, so such a command is judged once rendered.
        if mode == Mode::Command && top.error.is_none() && included.is_empty() {
            let placements = shell::placements(&top.outline.skeleton);
            for (placement, tag) in placements.iter().zip(&top.outline.prints) {
                found.extend(placement.fault(&body.within(tag.clone()), &top.source[tag.clone()]));
            }
        }
        if found.has_errors() {
            return Err(found);
        }
        uses.included = included
            .iter()
            .map(|(unit, _)| unit.source.clone())
            .collect();
        let (source, name) = (top.source.clone(), Some(top.name.clone()));
        Ok(Template(Arc::new(Compiled {
            source,
            span,
            name,
            uses,
        })))
    }

    /// Faults that leave a text's names in doubt.
    fn form_faults(&self, (unit, body): &Part, mode: Mode, sees: Sees) -> Vec<Diagnostic> {
        if let Some(bytes) = &unit.outline.overlong {
            return vec![explain::overlong(&body.within(bytes.clone()))];
        }
        let references = unit.outline.references.iter();
        let dashes: Vec<_> = references
            .filter_map(|reference| sees.dash_fault(reference, body))
            .collect();
        if !dashes.is_empty() {
            return dashes;
        }
        if let Some(error) = &unit.error {
            return vec![explain::syntax(error, body, &unit.source)];
        }
        let engine = self.renderer.engine(mode.syntax());
        let exists = |name: &str| {
            engine
                .empty_state()
                .perform_test("filter", &[name.into()])
                .unwrap_or(false)
        };
        let unknown = unit
            .outline
            .filters
            .iter()
            .filter(|(name, _)| !exists(name));
        let explain = |(name, bytes): &(String, Range<usize>)| {
            explain::unknown_filter(name, &body.within(bytes.clone()))
        };
        unknown.map(explain).collect()
    }

    fn check_names(
        &self,
        (unit, body): &Part,
        all: &[Part],
        mode: Mode,
        sees: Sees,
        uses: &mut Uses,
        found: &mut Diagnostics,
    ) {
        let outlines = || all.iter().map(|(unit, _)| &unit.outline);
        let is_excused = |reference: &Reference| {
            let guards =
                |other: &Reference| other.guarded && reference.path.starts_with(&other.path);
            outlines().any(|outline| {
                outline.bound.contains(&reference.path[0]) || outline.references.iter().any(guards)
            })
        };
        // Only minijinja knows where a name that the text itself binds is in scope.
        let free = (!unit.outline.bound.is_empty()).then(|| {
            let template = self.renderer.engine(mode.syntax()).get_template(&unit.name);
            template
                .map(|template| template.undeclared_variables(false))
                .unwrap_or_default()
        });
        for reference in &unit.outline.references {
            let first = &reference.path[0];
            if unit.outline.bound.contains(first)
                && free.as_ref().is_some_and(|free| !free.contains(first))
            {
                continue;
            }
            if !sees.allows(reference) {
                found.extend((!is_excused(reference)).then(|| sees.fault(reference, body)));
            } else if let Some(name) = NAMES.into_iter().find(|name| name == first) {
                uses.names.insert(name);
                uses.paths
                    .push((reference.path.clone(), body.within(reference.bytes.clone())));
            }
        }
    }
}
