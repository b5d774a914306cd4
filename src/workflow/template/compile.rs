//! Compiles and checks templates, and reads every file that they pull in.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::engine::Syntax;
use super::names::{NAMES, VisibleNames};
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
            Self::Command | Self::Pattern => Syntax::Quoted,
        }
    }
}

/// A template's source, scanned and added to minijinja once. Many keys may share it.
struct Parsed {
    name: Arc<str>,
    source: Arc<str>,
    outline: Outline,
    error: Option<minijinja::Error>,
}

/// A parsed template, and the span where this copy of its source is written.
type Occurrence = (Rc<Parsed>, Span);

#[derive(PartialEq, Eq, Hash)]
enum CacheKey {
    Name(String),
    Source(Arc<str>),
}

pub struct Compiler {
    renderer: Renderer,
    /// The repository's root and the workflow's folder, with symbolic links resolved.
    root: PathBuf,
    folder: PathBuf,
    /// The entries under `templates`, and the files read so far.
    named: HashMap<String, Spanned<Arc<str>>>,
    cache: HashMap<(Syntax, CacheKey), Rc<Parsed>>,
}

impl Compiler {
    pub fn new(root: PathBuf, folder: PathBuf) -> Self {
        Self {
            renderer: Renderer::default(),
            root,
            folder,
            named: HashMap::new(),
            cache: HashMap::new(),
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
        visible: VisibleNames,
    ) -> Result<Template, Diagnostics> {
        let source: Arc<str> = source.into();
        if next_tag(&source, 0, mode.syntax()).is_none() {
            return Ok(Template::plain(source, span));
        }
        let parsed = self.parse(None, source, mode);
        self.assemble((parsed, span.clone()), span, mode, visible)
    }

    /// Compiles the template that `name`, written at `span`, stands for.
    pub fn named(
        &mut self,
        name: &str,
        span: Span,
        visible: VisibleNames,
    ) -> Result<Template, Diagnostics> {
        let part = self.load_named(name, &span, Mode::Text)?;
        self.assemble(part, span, Mode::Text, visible)
    }

    pub fn expression(
        &mut self,
        written: &str,
        span: Span,
        visible: VisibleNames,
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
        let parsed = Parsed {
            name: "".into(),
            source: source.into(),
            outline,
            error,
        };
        self.assemble((Rc::new(parsed), span.clone()), span, Mode::Text, visible)
            .map(Expression)
    }

    fn parse(&mut self, name: Option<&str>, source: Arc<str>, mode: Mode) -> Rc<Parsed> {
        let key = name.map_or_else(
            || CacheKey::Source(source.clone()),
            |name| CacheKey::Name(name.to_owned()),
        );
        let count = self.cache.len();
        let parsed = self.cache.entry((mode.syntax(), key)).or_insert_with(|| {
            // The NUL keeps an `include` from naming an inline template.
            let name = name.map_or_else(|| format!("\0{count}"), str::to_owned);
            let engine = self.renderer.engine_mut(mode.syntax());
            let outline = Outline::of_template(&source, mode.syntax());
            let compile = || {
                engine
                    .add_template_owned(name.clone(), source.to_string())
                    .err()
            };
            let error = outline.overlong.is_none().then(compile).flatten();
            Rc::new(Parsed {
                name: name.into(),
                source,
                outline,
                error,
            })
        });
        parsed.clone()
    }

    fn load_named(
        &mut self,
        name: &str,
        used_at: &Span,
        mode: Mode,
    ) -> Result<Occurrence, Diagnostic> {
        if !self.named.contains_key(name) {
            let file = self.read_file(name, used_at)?;
            self.define(name, file.text(), Span::bytes(&file, 0..file.text().len()));
        }
        let Spanned { value, span } = self.named[name].clone();
        Ok((self.parse(Some(name), value, mode), span))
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
        // Both a symbolic link and its target count as template files: changing either changes the
        // text.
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

    /// `top` and every template that it includes, directly or not, each once.
    fn with_includes(
        &mut self,
        top: Occurrence,
        mode: Mode,
        found: &mut Diagnostics,
    ) -> Vec<Occurrence> {
        let mut seen = HashSet::from([top.0.name.to_string()]);
        let (mut occurrences, mut next) = (vec![top], 0);
        while let Some((parsed, body)) = occurrences.get(next).cloned() {
            next += 1;
            for include in &parsed.outline.includes {
                let place = body.within(include.bytes.clone());
                let Some(name) = &include.name else {
                    found.push(explain::computed_name(&place));
                    continue;
                };
                if seen.insert(name.clone()) {
                    match self.load_named(name, &place, mode) {
                        Ok(part) => occurrences.push(part),
                        Err(missing)
                            if include.ignore_missing && missing.code == "unknown-template" => {}
                        Err(error) => found.push(error),
                    }
                }
            }
        }
        occurrences
    }

    fn assemble(
        &mut self,
        top: Occurrence,
        span: Span,
        mode: Mode,
        visible: VisibleNames,
    ) -> Result<Template, Diagnostics> {
        let mut found = Diagnostics::default();
        let occurrences = self.with_includes(top, mode, &mut found);
        let mut uses = Uses::default();
        for part in &occurrences {
            let errors = self.syntax_errors(part, mode, visible);
            if errors.is_empty() {
                self.check_names(part, &occurrences, mode, visible, &mut uses, &mut found);
            }
            found.extend(errors);
        }
        let ((top, body), included) = (&occurrences[0], &occurrences[1..]);
        // An included template may open or close a quote, so such commands are checked when
        // rendered.
        if mode == Mode::Command && top.error.is_none() && included.is_empty() {
            let placements = shell::placements(&top.outline.skeleton);
            for (placement, tag) in placements.iter().zip(&top.outline.prints) {
                found.extend(placement.error(&body.within(tag.clone()), &top.source[tag.clone()]));
            }
        }
        if found.has_errors() {
            return Err(found);
        }
        uses.included = included
            .iter()
            .map(|(parsed, _)| parsed.source.clone())
            .collect();
        let (source, name) = (top.source.clone(), Some(top.name.clone()));
        Ok(Template(Arc::new(Compiled {
            source,
            span,
            name,
            uses,
        })))
    }

    /// Syntax errors and unknown filters. Names are checked only in a template that has none.
    fn syntax_errors(
        &self,
        (parsed, body): &Occurrence,
        mode: Mode,
        visible: VisibleNames,
    ) -> Vec<Diagnostic> {
        if let Some(bytes) = &parsed.outline.overlong {
            return vec![explain::overlong(&body.within(bytes.clone()))];
        }
        let references = parsed.outline.references.iter();
        let dashes: Vec<_> = references
            .filter_map(|reference| visible.dash_error(reference, body))
            .collect();
        if !dashes.is_empty() {
            return dashes;
        }
        if let Some(error) = &parsed.error {
            return vec![explain::syntax(error, body, &parsed.source)];
        }
        let engine = self.renderer.engine(mode.syntax());
        let exists = |name: &str| {
            engine
                .empty_state()
                .perform_test("filter", &[name.into()])
                .unwrap_or(false)
        };
        let unknown = parsed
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
        (parsed, body): &Occurrence,
        all: &[Occurrence],
        mode: Mode,
        visible: VisibleNames,
        uses: &mut Uses,
        found: &mut Diagnostics,
    ) {
        let outlines = || all.iter().map(|(parsed, _)| &parsed.outline);
        let is_excused = |reference: &Reference| {
            let guards =
                |other: &Reference| other.guarded && reference.path.starts_with(&other.path);
            outlines().any(|outline| {
                outline.bound.contains(&reference.path[0]) || outline.references.iter().any(guards)
            })
        };
        // Only minijinja knows the scope of a name that the template binds itself.
        let free = (!parsed.outline.bound.is_empty()).then(|| {
            let template = self
                .renderer
                .engine(mode.syntax())
                .get_template(&parsed.name);
            template
                .map(|template| template.undeclared_variables(false))
                .unwrap_or_default()
        });
        for reference in &parsed.outline.references {
            let first = &reference.path[0];
            if parsed.outline.bound.contains(first)
                && free.as_ref().is_some_and(|free| !free.contains(first))
            {
                continue;
            }
            if !visible.allows(reference) {
                found.extend((!is_excused(reference)).then(|| visible.error(reference, body)));
            } else if let Some(name) = NAMES.into_iter().find(|name| name == first) {
                uses.names.insert(name);
                uses.paths
                    .push((reference.path.clone(), body.within(reference.bytes.clone())));
            }
        }
    }
}
