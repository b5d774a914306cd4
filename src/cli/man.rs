use std::io;

use clap::{Arg, Args, Command};
use clap_mangen::Man as Sections;
use clap_mangen::roff::{Roff, roman};

use super::{CliResult, Context, Exit};
use crate::view::{Page, Tone};

/// Print the manual page, for `man`
#[derive(Args)]
#[command(after_long_help = "Examples:
  fleet man > fleet.1 && man ./fleet.1
  fleet man > ~/.local/share/man/man1/fleet.1")]
pub struct ManCommand {}

pub fn run(context: &mut Context) -> CliResult {
    let page = page(super::command()).expect("writing to memory cannot fail");
    context.console.show(Page::default().put(Tone::Plain, page));
    Ok(Exit::Done)
}

/// One page for all commands, so that installing it is one file.
fn page(fleet: Command) -> io::Result<String> {
    let mut fleet = fleet.disable_help_subcommand(true);
    fleet.build();
    let mut page = Vec::new();
    let sections = Sections::new(fleet.clone());
    sections.render_title(&mut page)?;
    sections.render_name_section(&mut page)?;
    sections.render_synopsis_section(&mut page)?;
    sections.render_description_section(&mut page)?;
    sections.render_options_section(&mut page)?;
    after_help(&fleet).to_writer(&mut page)?;
    let mut page = String::from_utf8_lossy(&page).into_owned();

    page.push_str(".SH COMMANDS\n");
    for command in fleet.get_subcommands().filter(|it| !it.is_hide_set()) {
        let name = format!("fleet {}", command.get_name());
        let sections = Sections::new(command.clone().mut_args(hide_if_common));
        let mut part = Vec::new();
        sections.render_synopsis_section(&mut part)?;
        sections.render_description_section(&mut part)?;
        sections.render_options_section(&mut part)?;
        after_help(command).to_writer(&mut part)?;
        page.push_str(&format!(".SS \"{name}\"\n"));
        // The sections of a page of its own are only paragraphs here.
        for line in String::from_utf8_lossy(&part).lines() {
            page.extend([if line.starts_with(".SH") { ".PP" } else { line }, "\n"]);
        }
    }
    Ok(page)
}

fn hide_if_common(option: Arg) -> Arg {
    let is_hidden = option.is_hide_set() || option.is_global_set() || option.get_id() == "help";
    option.hide(is_hidden)
}

/// Each block of the text after `--help`, such as `Examples:`, as a section with its lines kept.
fn after_help(command: &Command) -> Roff {
    let text = command.get_after_long_help().map(ToString::to_string);
    let mut roff = Roff::new();
    for block in text.iter().flat_map(|text| text.split("\n\n")) {
        let (title, body) = block.split_once(":\n").unwrap_or(("Notes", block));
        roff.control("SH", [&*title.to_uppercase()])
            .control("nf", []);
        for line in body.lines() {
            roff.text([roman(line)]);
        }
        roff.control("fi", []);
    }
    roff
}
