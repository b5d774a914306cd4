//! What people see, in a real terminal and through the programs that draw it.
//! `scripts/test-displays` runs these.

use crate::harness::{Project, Ran, Terminal, wait_until};
use crate::report::{HOSTILE, SAID};
use crate::watching::HELD;

/// What `program` makes of what fleet prints.
fn through(project: &Project, arguments: &str, program: &str, options: &[&str]) -> String {
    let file = project.sandbox.join("probe/printed");
    std::fs::write(&file, project.fleet(arguments).exits(0).stdout).unwrap();
    let program = which::which(program).expect("scripts/test-displays names its package");
    Ran::of(project.command(program).args(options).arg(file))
        .exits(0)
        .stdout
}

#[test]
#[ignore = "run scripts/test-displays"]
fn the_dashboard_picks_up_a_later_run_and_its_keys_give_orders() {
    let project = Project::new(HELD).with_env("API_KEY", "s3cret-value");
    let terminal = Terminal::open(&project);
    terminal
        .enter("fleet status --watch")
        .shows("no run yet")
        .shows("needs `a`");
    let running = project.start("apply --yes");
    terminal.shows("1 running").shows("at ␛]0;work␇");
    assert!(!terminal.text().contains("s3cret"));
    terminal.press(&["a"]).shows("not waiting for approval");

    project.signal("go");
    running.wait().exits(3);
    terminal
        .shows("waits for approval")
        .press(&["Tab"])
        .shows("+the-work");
    terminal
        .press(&["r"])
        .enter("quite wrong")
        .shows("Rejected `a`");
    project.apply().exits(3);
    assert!(project.brief("a").contains("quite wrong"));

    terminal
        .shows("waits for approval")
        .press(&["ayq"])
        .shows("ready>");
    wait_until("the approval", || project.task("a")["state"] != "waiting");
    project.apply().exits(0);
}

#[test]
#[ignore = "run scripts/test-displays"]
fn the_dashboard_steers_and_cancels_a_live_run() {
    let project = Project::new(HELD);
    let terminal = Terminal::open(&project);
    let running = project.start("apply --yes --json");
    project.wait_for("up");
    terminal.enter("fleet status --watch").shows("1 running");
    terminal
        .press(&["s"])
        .enter("be brief")
        .shows("Steered `a`.");
    terminal.press(&["Cy"]).shows("Cancelled the run.");
    assert_eq!(running.wait().events("steered")[0]["message"], "be brief");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn every_way_out_of_the_dashboard_restores_the_terminal() {
    let project = Project::new(HELD);
    let terminal = Terminal::open(&project);
    project.program(
        "watch",
        "#!/bin/sh\nstty -g > $PROBE/before\nsh -c 'echo $$ > $PROBE/pid; exec fleet status --watch'\n\
         code=$?\nstty -g > $PROBE/after\necho \"$1 gave $code\"\n",
    );
    for (way, code) in [
        ("q", 0),
        ("C-c", 130),
        ("TERM", 130),
        ("HUP", 130),
        ("QUIT", 130),
    ] {
        terminal.enter(&format!("watch {way}")).shows("no run yet");
        match way {
            "q" | "C-c" => drop(terminal.press(&[way])),
            signal => drop(project.sh(&format!("kill -{signal} $(cat $PROBE/pid)"))),
        }
        terminal.shows(&format!("{way} gave {code}"));
        assert_eq!(project.probe("after"), project.probe("before"));
        let modes = terminal.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]);
        assert_eq!(modes.trim(), "0 1", "after {way}");
    }
}

#[test]
#[ignore = "run scripts/test-displays"]
fn the_progress_display_leaves_nothing_behind_after_a_resize_and_ctrl_c() {
    let project = Project::new(HELD);
    let terminal = Terminal::open(&project);
    terminal.enter("fleet apply --yes").shows("0/2 · 1 running");
    terminal.tmux(&["resize-window", "-x30"]);
    terminal.tmux(&["resize-window", "-x100"]);
    terminal.press(&["C-c"]).shows("Interrupted.");
    let text = terminal.text();
    assert!(!text.contains("0/2") && !text.contains("agent a"), "{text}");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_large_plan_fits_the_screen_and_is_no_run_until_it_is_agreed() {
    let items = format!("{:?}", (0..50).collect::<Vec<_>>());
    let project = Project::new(&format!(
        "tasks: {{ a: {{ for_each: {items}, run: 'true' }} }}"
    ));
    let terminal = Terminal::open(&project);
    terminal.enter("fleet apply").shows("Apply this plan?");
    let screen = terminal.tmux(&["capture-pane", "-p"]);
    assert!(
        screen.contains("+ a:0 ") && screen.contains("and 47 more"),
        "{screen}"
    );
    (project.fleet("status").exits(0))
        .says("waits for `fleet apply`")
        .never_says("running");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_long_id_breaks_no_line_in_two() {
    let item = "packages/storefront/src/components/checkout/DeliveryOptions.tsx";
    let project = Project::new(&format!(
        "tasks: {{ a: {{ for_each: [{item}], run: echo > a, owns: a }} }}"
    ));
    let terminal = Terminal::open(&project);
    terminal.enter("fleet apply --yes").shows("The work is on");
    terminal.shows(&format!("done a:{item}\n           1 file in "));
    terminal.shows("/DeliveryOptions.tsx  run      never done\n");
    terminal.shows("/DeliveryOptions.tsx  done   1 ");
    project.fleet("status").says(&format!("a:{item}  done"));

    // No part of a secret is left on either side of a cut.
    terminal.enter(&format!("export API_KEY={item}; fleet plan; fleet status"));
    terminal.shows("a:***  keep").shows("a:***  done");
}

#[test]
#[ignore = "run scripts/test-displays"]
fn a_dumb_terminal_gets_plain_lines() {
    let project = Project::new("tasks: { a: { run: 'true' } }");
    let terminal = Terminal::open(&project);
    terminal.enter("TERM=dumb fleet apply --yes; TERM=dumb fleet status --watch; echo gave $?");
    terminal.shows("started a").shows("gave 0");
    assert!(!terminal.tmux(&["capture-pane", "-pe"]).contains('\x1b'));
}

#[test]
#[ignore = "run scripts/test-displays"]
fn graphviz_draws_an_item_s_id_as_it_is() {
    let project = Project::new(
        r#"
        tasks:
          a: { for_each: ['"] \N <b>&lt;'], run: "true" }
          b: { needs: ['a:"] \N <b>&lt;'], run: "true" }
        "#,
    );
    let svg = through(&project, "graph --format dot", "dot", &["-Tsvg"]);
    assert!(
        svg.contains(r">&quot;] \N &lt;b&gt;&amp;lt;</text>"),
        "{svg}"
    );
}

#[test]
#[ignore = "run scripts/test-displays"]
fn github_s_parser_finds_no_markup_of_an_agent_s_in_a_report() {
    let project = Project::new(HOSTILE);
    project.write("said", SAID).commit("Add what it says");
    project.apply().exits(0);
    let options = ["--unsafe", "-e", "table", "-e", "autolink"];
    let html = through(&project, "report", "cmark-gfm", &options);
    assert!(
        html.contains("<td><code>a:x|`y` &lt;img src=x&gt; @octocat</code></td>"),
        "{html}"
    );
    let code = regex::Regex::new("(?s)<code.*?</code>").unwrap();
    let outside = code.replace_all(&html, "");
    assert!(outside.contains(": ask"));
    for markup in ["@", "#", "<a", "<img", "<b>", "<u>", "<script", "<h1"] {
        assert!(!outside.contains(markup), "`{markup}` is in {outside}");
    }
}
