//! Following a run: the dashboard and the progress display on a terminal, and `--watch` without one.

use serde_json::Value;

use crate::harness::{Project, Terminal, wait_until};

const HELD: &str = r#"
    tasks:
      a:
        brief: "do: echo the-work > a.txt; printf 'at \\033]0;work\\007 %s\\n' \"$API_KEY\"; signal up; wait_for go"
        owns: a.txt
        approve: true
      b: { run: "true", needs: a }
"#;

#[test]
fn the_dashboard_picks_up_a_later_run_and_its_keys_give_orders() {
    let project = Project::new(HELD).with_env("API_KEY", "s3cret-value");
    let Some(terminal) = Terminal::open(&project) else {
        return;
    };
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
fn the_dashboard_steers_and_cancels_a_live_run() {
    let project = Project::new(HELD);
    let Some(terminal) = Terminal::open(&project) else {
        return;
    };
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
fn every_way_out_of_the_dashboard_restores_the_terminal() {
    let project = Project::new(HELD);
    let Some(terminal) = Terminal::open(&project) else {
        return;
    };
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
fn the_progress_display_leaves_nothing_behind_after_a_resize_and_ctrl_c() {
    let project = Project::new(HELD);
    let Some(terminal) = Terminal::open(&project) else {
        return;
    };
    terminal.enter("fleet apply --yes").shows("0/2 · 1 running");
    terminal.tmux(&["resize-window", "-x30"]);
    terminal.tmux(&["resize-window", "-x100"]);
    terminal.press(&["C-c"]).shows("Interrupted.");
    let text = terminal.text();
    assert!(!text.contains("0/2") && !text.contains("agent a"), "{text}");
}

#[test]
fn a_dumb_terminal_gets_plain_lines() {
    let project = Project::new("tasks: { a: { run: 'true' } }");
    let Some(terminal) = Terminal::open(&project) else {
        return;
    };
    terminal.enter("TERM=dumb fleet apply --yes; TERM=dumb fleet status --watch; echo gave $?");
    terminal.shows("started a").shows("gave 0");
    assert!(!terminal.tmux(&["capture-pane", "-pe"]).contains('\x1b'));
}

#[test]
fn without_a_terminal_watching_prints_changes_and_ends_with_the_run() {
    let project = Project::new(&HELD.replace("approve: true", ""));
    project.fleet("status --watch").exits(0).says("2 pending");

    let running = project.start("apply --yes");
    project.wait_for("up");
    let watch = |arguments: &str, file: &str| {
        let output = std::fs::File::create(project.sandbox.join("probe").join(file)).unwrap();
        let child = project
            .fleet_command(arguments)
            .stdout(output)
            .spawn()
            .unwrap();
        wait_until("the first status", || !project.probe(file).is_empty());
        child
    };
    let watchers = [
        watch("status --watch", "text"),
        watch("status --watch --json", "json"),
    ];
    project.signal("go");
    running.wait().exits(0);
    for mut watcher in watchers {
        assert!(watcher.wait().unwrap().success());
    }

    let text = project.probe("text");
    assert!(
        text.contains("done b") && text.ends_with("2 tasks: 2 done.\n"),
        "{text}"
    );
    let lines = project.probe("json");
    let lines: Vec<Value> = lines
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect();
    assert_eq!(lines[0]["tasks"][0]["state"], "running");
    assert_eq!(lines.last().unwrap()["live"], false);
}
