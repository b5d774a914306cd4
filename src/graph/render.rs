//! All that a task is told when it starts.

use std::collections::BTreeMap;
use std::slice::from_ref;
use std::sync::Arc;

use indexmap::IndexSet;

use super::brief::BriefTexts;
use super::values::{names_an_item, plain_path, task_value};
use super::{Graph, MissingTexts, NeedResults, TaskIx};
use crate::workflow::{Diagnostic, Diagnostics, Template, TemplateValues, Value};

const MAX_BRIEF_BYTES: usize = 8 << 20;
/// The longest first line of a brief that will do as a commit's subject.
const MAX_SUBJECT_CHARS: usize = 72;

/// What only a run knows.
#[derive(Debug, Clone, Copy)]
pub struct RenderContext<'a> {
    pub results: &'a NeedResults,
    /// The inputs that made the task stale.
    pub changed: &'a [String],
    /// For the final review: all that the workflow changed.
    pub whole_diff: Option<&'a str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Instructions {
    /// Complete but for the agent's role. Beside a `command`, it is for the agent that fixes it.
    pub brief: Option<String>,
    pub command: Option<String>,
    pub verify: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// From the repository's root, and inside it.
    pub dir: Option<String>,
    pub at: Option<String>,
    /// The user's own text for the reviewer.
    pub review_brief: Option<String>,
}

impl Instructions {
    /// The commands that judge the work, which its agent may run too.
    pub fn judging_commands(&self) -> Vec<String> {
        self.verify.iter().chain(&self.command).cloned().collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Text, less the blank space around it.
    Prose,
    Exact,
    Command,
}

impl Graph {
    /// Several tasks are one batch, and must be of one group. A template that uses `item` is then
    /// rendered for each of them, in the workflow's order, and any other once.
    pub fn render(
        &self,
        tasks: &[TaskIx],
        context: &RenderContext<'_>,
    ) -> Result<Result<Instructions, Diagnostics>, MissingTexts> {
        self.with_texts(|graph| graph.render_batch(tasks, context))
    }

    fn render_batch(
        &self,
        tasks: &[TaskIx],
        context: &RenderContext<'_>,
    ) -> Result<Instructions, Diagnostics> {
        let mut tasks = tasks.to_vec();
        tasks.sort_unstable();
        let tasks = &tasks[..];
        let values_of = |&task| self.run_values(task, context.results);
        let mut each: Vec<_> = tasks.iter().map(values_of).collect();
        let items: Value = each.iter().filter_map(|it| it.item.clone()).collect();
        for (values, &task) in each.iter_mut().zip(tasks) {
            values.task = Some(task_value(&self[task].id, context.changed));
            values.items = values.item.is_some().then(|| items.clone());
        }
        let mut found = Diagnostics::default();
        let mut instructions = self.instruct(tasks, Some(context), |template, mode| {
            let uses_item = template.uses().names.contains("item");
            let each = if uses_item { &each[..] } else { &each[..1] };
            let texts = each.iter().map(|it| self.render_one(template, mode, it));
            let texts = texts.filter_map(|text| text.map_err(|error| found.push(error)).ok());
            texts.collect()
        });
        let spec = self.spec(tasks[0]);
        if let (Some(dir), Some(template)) = (instructions.dir.take(), &spec.dir) {
            instructions.dir = check_dir(&dir, template)?;
        }
        if instructions.brief.as_ref().map_or(0, String::len) > MAX_BRIEF_BYTES {
            let (id, most) = (&self[tasks[0]].id, MAX_BRIEF_BYTES >> 20);
            let message = format!("the brief of `{id}` is over {most} MiB");
            let error = Diagnostic::error("brief-too-long", message).label(&spec.span, "this task");
            found.push(error.help("name large files in the brief, and let the agent read them"));
        }
        if found.has_errors() {
            return Err(found);
        }
        Ok(instructions)
    }

    /// What a task will be told, with `<summary of api>` and the like for what its needs will
    /// answer. A template that cannot work with those is shown as it is written.
    pub fn preview(&self, task: TaskIx) -> Instructions {
        let values = self.trial_values(task, &Arc::default());
        self.instruct(&[task], None, |template, mode| {
            let text = self.render_one(template, mode, &values);
            IndexSet::from([text.unwrap_or_else(|_| template.source().trim().to_owned())])
        })
    }

    /// Whether the task is to run, and not be skipped.
    pub fn when(
        &self,
        task: TaskIx,
        results: &NeedResults,
    ) -> Result<Result<bool, Diagnostic>, MissingTexts> {
        match &self.spec(task).when {
            // A `when` about items is left to each member.
            Some(when) if !(self.is_placeholder(task) && names_an_item(when.uses())) => {
                self.with_texts(|it| it.renderer().condition(when, &it.run_values(task, results)))
            }
            _ => Ok(Ok(true)),
        }
    }

    pub fn when_uses_needs(&self, task: TaskIx) -> bool {
        let when = self.spec(task).when.as_ref();
        when.is_some_and(|when| when.uses().needs())
    }

    /// One line to head the task's commit.
    pub fn subject(&self, task: TaskIx, results: &NeedResults) -> Result<String, MissingTexts> {
        self.with_texts(|graph| {
            let (spec, values) = (graph.spec(task), graph.run_values(task, results));
            let text = |template: &Option<Template>| {
                graph.renderer().text(template.as_ref()?, &values).ok()
            };
            let is_short = |line: &String| line.chars().count() <= MAX_SUBJECT_CHARS;
            let goal = text(&spec.goal).as_deref().and_then(first_line);
            goal.or_else(|| first_line(spec.description.as_ref()?).filter(is_short))
                .or_else(|| first_line(&text(&spec.brief)?).filter(is_short))
                .unwrap_or_else(|| format!("Run {}", graph[task].id))
        })
    }

    pub(super) fn render_one(
        &self,
        template: &Template,
        mode: Mode,
        values: &TemplateValues,
    ) -> Result<String, Diagnostic> {
        let renderer = self.renderer();
        Ok(match mode {
            Mode::Prose => renderer.text(template, values)?.trim().to_owned(),
            Mode::Exact => renderer.text(template, values)?,
            Mode::Command => renderer
                .command(template, values)?
                .trim_matches('\n')
                .into(),
        })
    }

    /// `render` gives a template's different texts. With no `context` this is a preview.
    fn instruct(
        &self,
        tasks: &[TaskIx],
        context: Option<&RenderContext<'_>>,
        mut render: impl FnMut(&Template, Mode) -> IndexSet<String>,
    ) -> Instructions {
        let group = self.group(tasks[0]);
        let spec = &group.spec;
        let mut list = |templates: &[Template], mode| -> Vec<String> {
            let texts = templates.iter().flat_map(|template| render(template, mode));
            texts.filter(|text| !text.is_empty()).collect()
        };
        let joined = |texts: Vec<String>| (!texts.is_empty()).then(|| texts.join("\n\n"));
        let review = group.review_brief().map_or(&[][..], from_ref);
        let mut instructions = Instructions {
            brief: None,
            command: group
                .command()
                .map(|run| list(from_ref(run), Mode::Command).join("\n")),
            verify: list(&spec.verify, Mode::Command),
            env: (spec.env.iter())
                .map(|(name, value)| (name.clone(), list(from_ref(value), Mode::Exact).concat()))
                .collect(),
            dir: joined(list(spec.dir.as_slice(), Mode::Prose)),
            at: joined(list(spec.at.as_slice(), Mode::Prose)),
            review_brief: joined(list(review, Mode::Prose)),
        };
        if spec.agent().is_some() {
            let words = BriefTexts {
                text: list(spec.brief.as_slice(), Mode::Prose),
                goals: list(spec.goal.as_slice(), Mode::Prose),
                done_when: list(&spec.done_when, Mode::Prose),
                do_not_touch: list(&spec.do_not_touch, Mode::Prose),
            };
            instructions.brief = Some(self.brief(tasks, &words, &instructions, context));
        }
        instructions
    }
}

/// The folder that `dir` names, or `None` for the root.
pub fn check_dir(dir: &str, template: &Template) -> Result<Option<String>, Diagnostic> {
    let path = plain_path(dir).map_err(|fault| {
        Diagnostic::error("bad-path", format!("cannot work in {dir:?}, which {fault}"))
            .label(template.span(), "comes out as that")
            .help("name a folder, from the repository's root")
    })?;
    Ok(Some(path.to_string()).filter(|path| !path.is_empty()))
}

/// The first line that says something, without a heading's marks or control characters.
fn first_line(text: &str) -> Option<String> {
    let lines = text.lines().map(str::trim);
    let mut lines = lines.map(|line| line.trim_start_matches('#').trim_start());
    let line = lines.find(|line| !line.is_empty())?;
    Some(line.replace(char::is_control, " "))
}
