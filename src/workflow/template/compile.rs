//! Compiles and checks templates, and reads every file that they pull in.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use minijinja::Environment;

use super::engine::Syntax;
use super::names::{KeyRules, Mode, NAMES};
use super::render::Renderer;
use super::scan::{Outline, Reference, next_tag};
use super::{Compiled, Template, Uses, explain, shell};

use crate::workflow::source::{Source, repo_path};
use crate::workflow::suggest::nearest;
use crate::workflow::{Diagnostic, Diagnostics, Span, Spanned};

type CompileResult = Result<Template, Diagnostics>;

/// A template's source, scanned and added to minijinja once. Many keys may share it.
#[derive(Default)]
struct Parsed {
    name: Arc<str>,
    source: Arc<str>,
    outline: Outline,
    error: Option<minijinja::Error>,
    /// The names that the template binds, and uses only where that binding is in scope.
    locals: Vec<String>,
}

/// A parsed template, and the span where this copy of its source is written.
type Occurrence = Spanned<Rc<Parsed>>;

#[derive(PartialEq, Eq, Hash)]
enum CacheKey {
    Name(Arc<str>),
    Source(Arc<str>),
}

pub struct Compiler {
    pub renderer: Renderer,
    /// The repository's root and the workflow's folder, with symbolic links resolved.
    root: PathBuf,
    folder: PathBuf,
    cache: HashMap<(Syntax, CacheKey), Rc<Parsed>>,
}

impl Compiler {
    pub fn new(root: PathBuf, folder: PathBuf) -> Self {
        Self {
            renderer: Renderer::default(),
            root,
            folder,
            cache: HashMap::new(),
        }
    }

    pub fn finish(mut self) -> Renderer {
        self.renderer.files.sort();
        self.renderer.files.dedup();
        self.renderer
    }

    /// Adds an entry of `templates`.
    pub fn define(&mut self, name: &str, source: &str, span: Span) {
        let source = span.with(source.into());
        self.renderer.named.insert(name.to_owned(), source);
    }

    /// Compiles a template that is written in place.
    pub fn inline(&mut self, source: &str, span: Span, rules: KeyRules) -> CompileResult {
        let source: Arc<str> = source.into();
        if next_tag(&source, 0, rules.syntax()).is_none() {
            return Ok(Template::plain(source, span));
        }
        let parsed = self.parse(CacheKey::Source(source.clone()), source, rules.syntax());
        self.assemble(span.with(parsed), span, rules)
    }

    /// Compiles the template that `name`, written at `span`, stands for.
    pub fn named(&mut self, name: &str, span: Span, rules: KeyRules) -> CompileResult {
        let top = self.load_named(name, &span, rules.syntax())?;
        self.assemble(top, span, rules)
    }

    pub fn expression(&mut self, written: &str, span: Span, rules: KeyRules) -> CompileResult {
        // Other tools want braces around a condition, so people type them.
        let inner = written.trim().strip_prefix("{{");
        let inner = inner.and_then(|rest| rest.strip_suffix("}}"));
        let (source, span) = match inner.zip(written.find("{{")) {
            Some((inner, open)) => (inner, span.within(open + 2..open + 2 + inner.len())),
            None => (written, span),
        };
        let mut parsed = Parsed {
            source: source.into(),
            outline: Outline::of_expression(source),
            ..Parsed::default()
        };
        if parsed.outline.overlong.is_none() {
            let engine = self.renderer.engine(Syntax::Text);
            parsed.error = engine.compile_expression(source).err();
        }
        self.assemble(span.with(Rc::new(parsed)), span, rules)
    }

    fn parse(&mut self, key: CacheKey, source: Arc<str>, syntax: Syntax) -> Rc<Parsed> {
        let count = self.cache.len();
        let entry = self.cache.entry((syntax, key));
        let parsed = entry.or_insert_with_key(|(_, key)| {
            let name = match key {
                CacheKey::Name(name) => name.clone(),
                // The NUL keeps an `include` from naming an inline template.
                CacheKey::Source(_) => format!("\0{count}").into(),
            };
            let engine = self.renderer.engine_mut(syntax);
            Rc::new(Parsed::add_to(engine, name, source, syntax))
        });
        parsed.clone()
    }

    fn load_named(
        &mut self,
        name: &str,
        at: &Span,
        syntax: Syntax,
    ) -> Result<Occurrence, Diagnostic> {
        if !self.renderer.named.contains_key(name) {
            let file = self.read_file(name, at)?;
            self.define(name, file.text(), Span::bytes(&file, 0..file.text().len()));
        }
        let Spanned { value, span } = self.renderer.named[name].clone();
        Ok(span.with(self.parse(CacheKey::Name(name.into()), value, syntax)))
    }

    fn read_file(&mut self, name: &str, used_at: &Span) -> Result<Arc<Source>, Diagnostic> {
        let written = self.folder.join(name);
        let Some(real) = written.canonicalize().ok().filter(|real| real.is_file()) else {
            return Err(self.unknown(name, used_at));
        };
        let inside = real.strip_prefix(&self.root);
        let inside = inside.or(real.strip_prefix(&self.folder)).ok();
        let Some(inside) = inside.filter(|path| !path.iter().any(|part| part == ".git")) else {
            let message = format!("the template `{name}` is outside the repository");
            return Err(Diagnostic::error("template-outside", message)
                .label(used_at, format!("this leads to {}", real.display()))
                .help("move it into the repository, or into the workflow's folder"));
        };
        let source = Source::read(inside.display().to_string(), &real).map_err(|why| {
            let message = format!("cannot read the template `{name}`: {why}");
            let help =
                "a template is a readable text file, in UTF-8, or UTF-16 with a byte order mark";
            let error = Diagnostic::error("unreadable", message);
            error.label(used_at, "used here").help(help)
        })?;
        // Changing either a symbolic link or its target changes the text, so both are listed.
        let folder = written.parent().and_then(|dir| dir.canonicalize().ok());
        let link = folder.and_then(|folder| Some(folder.join(written.file_name()?)));
        for path in link.iter().chain([&real]) {
            self.renderer.files.extend(repo_path(path, &self.root));
        }
        Ok(source)
    }

    fn unknown(&self, name: &str, used_at: &Span) -> Diagnostic {
        let folder = Path::new(name).parent().unwrap_or(Path::new(""));
        let mut known: Vec<_> = self.renderer.named.keys().cloned().collect();
        if let Ok(entries) = self.folder.join(folder).read_dir() {
            let paths = entries.flatten().map(|file| folder.join(file.file_name()));
            known.extend(paths.map(|path| path.display().to_string()));
        }
        known.retain(|known| known != name);
        known.sort();
        let error = Diagnostic::error("unknown-template", "there is no such template")
            .label(used_at, "not found");
        error.help(match nearest(name, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if name.trim().contains(char::is_whitespace) => {
                "for text that is written in place, use `brief`".to_owned()
            }
            None => {
                "name an entry of `templates`, or a file by its path from the workflow's folder"
                    .to_owned()
            }
        })
    }

    /// `top` and every template that it includes, directly or not, each once, and the errors in
    /// loading them.
    fn with_includes(&mut self, top: Occurrence, syntax: Syntax) -> (Vec<Occurrence>, Diagnostics) {
        let mut seen = HashSet::from([top.name.to_string()]);
        let (mut all, mut next, mut found) = (vec![top], 0, Diagnostics::default());
        while let Some(template) = all.get(next).cloned() {
            next += 1;
            for include in &template.outline.includes {
                let span = template.span.within(include.bytes.clone());
                let Some(name) = &include.name else {
                    found.push(explain::computed_name(&span));
                    continue;
                };
                if seen.insert(name.clone()) {
                    match self.load_named(name, &span, syntax) {
                        Ok(included) => all.push(included),
                        Err(error)
                            if include.ignore_missing && error.code == "unknown-template" => {}
                        Err(error) => found.push(error),
                    }
                }
            }
        }
        (all, found)
    }

    fn assemble(&mut self, top: Occurrence, span: Span, rules: KeyRules) -> CompileResult {
        let (all, mut found) = self.with_includes(top, rules.syntax());
        let mut uses = Uses::default();
        for template in &all {
            let errors = syntax_errors(template, rules, self.renderer.engine(rules.syntax()));
            if errors.is_empty() {
                check_names(template, &all, rules, &mut uses, &mut found);
            }
            found.extend(errors);
        }
        let (top, included) = (&all[0], &all[1..]);
        // An included template may open or close a quote, so such commands are checked when
        // rendered.
        if rules.mode == Mode::Command && top.error.is_none() && included.is_empty() {
            let placements = shell::placements(&top.outline.skeleton);
            for (placement, tag) in placements.iter().zip(&top.outline.prints) {
                let span = top.span.within(tag.clone());
                found.extend(placement.error(&span, &top.source[tag.clone()]));
            }
        }
        if found.has_errors() {
            return Err(found);
        }
        uses.included = included.iter().map(|it| it.source.clone()).collect();
        Ok(Template(Arc::new(Compiled {
            source: top.source.clone(),
            span,
            name: Some(top.name.clone()),
            uses,
        })))
    }
}

impl Parsed {
    fn add_to(engine: &mut Environment, name: Arc<str>, source: Arc<str>, syntax: Syntax) -> Self {
        let outline = Outline::of_template(&source, syntax);
        let (mut error, mut locals) = (None, outline.bound.clone());
        if outline.overlong.is_none() {
            error = engine
                .add_template_owned(name.to_string(), source.to_string())
                .err();
        }
        // Only minijinja knows the scope of a name that the template binds itself.
        if !locals.is_empty()
            && let Ok(template) = engine.get_template(&name)
        {
            let free = template.undeclared_variables(false);
            locals.retain(|name| !free.contains(name));
        }
        Self {
            name,
            source,
            outline,
            error,
            locals,
        }
    }
}

/// Syntax errors and unknown filters. Names are checked only in a template that has none.
fn syntax_errors(template: &Occurrence, rules: KeyRules, engine: &Environment) -> Vec<Diagnostic> {
    let (outline, body) = (&template.outline, &template.span);
    if let Some(bytes) = &outline.overlong {
        return vec![explain::overlong(&body.within(bytes.clone()))];
    }
    let dash_error = |reference| rules.dash_error(reference, body);
    let mut errors: Vec<_> = outline.references.iter().filter_map(dash_error).collect();
    if !errors.is_empty() {
        return errors;
    }
    if let Some(error) = &template.error {
        return vec![explain::syntax(error, body, &template.source)];
    }
    for (name, bytes) in &outline.filters {
        let exists = engine.empty_state().perform_test("filter", &[name.into()]);
        if !exists.unwrap_or(false) {
            errors.push(explain::unknown_filter(name, &body.within(bytes.clone())));
        }
    }
    errors
}

/// Adds the names that `template` reads to `uses`, and reports those that it may not.
fn check_names(
    template: &Occurrence,
    all: &[Occurrence],
    rules: KeyRules,
    uses: &mut Uses,
    found: &mut Diagnostics,
) {
    // A name may be missing if any of the templates binds it or tests for it.
    let is_optional = |reference: &Reference| {
        let guards = |other: &Reference| other.guarded && reference.path.starts_with(&other.path);
        all.iter().map(|it| &it.outline).any(|outline| {
            outline.bound.contains(&reference.path[0]) || outline.references.iter().any(guards)
        })
    };
    for reference in &template.outline.references {
        let first = &reference.path[0];
        if template.locals.contains(first) {
            continue;
        }
        if !rules.allows(reference) {
            found.extend((!is_optional(reference)).then(|| rules.error(reference, &template.span)));
        } else if let Some(name) = NAMES.into_iter().find(|name| name == first) {
            let span = template.span.within(reference.bytes.clone());
            uses.names.insert(name);
            uses.paths.push((reference.path.clone(), span));
        }
    }
}
