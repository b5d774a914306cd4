use std::fs;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;
use tokio::time::Instant;

use super::testing::{SECRET, TestBed, far_off, is_alive, until};
use super::{
    Control, Env, GIT_REPOSITORY_VARS, Shell, ShellEnd, Supervisor, Tail, shell::ShellOutput,
};
use crate::model::Masker;

/// Leaves a grandchild that ignores TERM, with its id in `pid`.
const STUBBORN: &str = r#"sh -c 'trap "" TERM; echo $$ >pid; exec sleep 600' &
until [ -s pid ]; do sleep 0.01; done"#;

/// The same, in a session of its own, as agent CLIs start their tools.
const DETACHED: &str = r#"perl -MPOSIX -e 'setsid; exec @ARGV' \
    sh -c 'trap "" TERM; echo $$ >pid; exec sleep 600' &
until [ -s pid ]; do sleep 0.01; done"#;

impl ShellEnd {
    fn is_success(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

fn shell<'a>(bench: &'a TestBed, script: &'a str, env: &'a Env) -> Shell<'a> {
    Shell {
        script,
        dir: &bench.dir,
        env,
        log: &bench.log,
        deadline: far_off(),
        stall: None,
    }
}

async fn run_shell(bench: &TestBed, shell: Shell<'_>) -> io::Result<ShellOutput> {
    let (_, mut controls) = unbounded_channel();
    bench.supervisor.shell(shell, &mut controls).await
}

async fn run(bench: &TestBed, script: &str) -> ShellOutput {
    let env = Env::new();
    run_shell(bench, shell(bench, script, &env)).await.unwrap()
}

#[tokio::test]
async fn a_script_stops_at_its_first_failure() {
    let bench = TestBed::new();
    let ran = run(&bench, "printf out; echo err >&2\n(exit 3)\necho never").await;
    assert!(matches!(ran.end, ShellEnd::Exited(status) if status.code() == Some(3)));
    assert_eq!((&*ran.stdout, &*ran.tail), ("out", "out\nerr\n"));
}

#[tokio::test]
async fn a_silent_script_has_no_input_and_makes_no_log() {
    let bench = TestBed::new();
    assert!(run(&bench, "# a comment\ncat").await.end.is_success());
    assert!(!bench.log_path().parent().unwrap().exists());
}

#[tokio::test]
async fn the_environment_is_changed_as_asked() {
    let bench = TestBed::new();
    let mut env = Env::new();
    env.set("GREETING", "a b").set("PWD", "/").unset("HOME");
    let script = r#"echo "$GREETING ${HOME-none} $PWD""#;
    let ran = run_shell(&bench, shell(&bench, script, &env)).await;
    let expected = format!("a b none {}\n", bench.dir.display());
    assert_eq!(ran.unwrap().stdout, expected);
}

#[test]
fn every_repository_variable_that_git_names_is_dropped() {
    let mut git = Command::new("git");
    let listed = git.args(["rev-parse", "--local-env-vars"]).output();
    let listed = String::from_utf8(listed.unwrap().stdout).unwrap();
    let kept: Vec<_> = (listed.lines())
        .filter(|name| !GIT_REPOSITORY_VARS.contains(name))
        .collect();
    assert_eq!(kept, ["GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"]);
}

#[tokio::test]
async fn a_script_too_long_for_an_argument_runs() {
    let bench = TestBed::new();
    let script = format!("x={}\necho ${{#x}}\nfalse\necho no", "x".repeat(300_000));
    assert_eq!(run(&bench, &script).await.stdout, "300000\n");
}

#[tokio::test]
async fn nothing_survives_an_exit() {
    let bench = TestBed::new();
    assert!(run(&bench, STUBBORN).await.end.is_success());
    assert!(!is_alive(&bench.dir.join("pid")));
}

#[tokio::test]
async fn nothing_survives_a_stop_and_term_comes_first() {
    for grandchild in [STUBBORN, DETACHED] {
        let (bench, env) = (TestBed::new(), Env::new());
        let script = format!("trap 'echo bye; exit' TERM\n{grandchild}\necho >ready; wait");
        let (control, mut controls) = unbounded_channel();
        let running = (bench.supervisor).shell(shell(&bench, &script, &env), &mut controls);
        let (ran, ()) = tokio::join!(running, async {
            control.send(Control::Steer("ignored".into())).unwrap();
            bench.written("ready").await;
            control.send(Control::Stop).unwrap();
        });
        let ran = ran.unwrap();
        assert_eq!((ran.end, &*ran.stdout), (ShellEnd::Stopped, "bye\n"));
        assert!(!is_alive(&bench.dir.join("pid")));
    }
}

#[tokio::test]
async fn the_deadline_ends_a_chatty_script_and_silence_a_quiet_one() {
    let (bench, env) = (TestBed::new(), Env::new());
    let soon = Duration::from_millis(50);
    let mut chatty = shell(&bench, "while :; do echo more; done", &env);
    chatty.deadline = Instant::now() + soon;
    assert_eq!(
        run_shell(&bench, chatty).await.unwrap().end,
        ShellEnd::TimedOut
    );
    let mut quiet = shell(&bench, "sleep 600", &env);
    quiet.stall = Some(soon);
    assert_eq!(
        run_shell(&bench, quiet).await.unwrap().end,
        ShellEnd::Stalled
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_holds_the_pipes_hangs_nothing_and_is_found_by_its_mark() {
    let (bench, mut env) = (TestBed::new(), Env::new());
    env.set("MARK", "mine");
    let ran = run_shell(&bench, shell(&bench, DETACHED, &env)).await;
    assert!(ran.unwrap().end.is_success());
    let elsewhere = tempfile::tempdir().unwrap();
    for (root, mark, survives) in [
        (&*bench.dir, "another", true),
        (elsewhere.path(), "mine", true),
        (&*bench.dir, "mine", false),
    ] {
        let stopping = bench.supervisor.stop_daemons(root, "MARK", Path::new(mark));
        stopping.await.unwrap();
        assert_eq!(is_alive(&bench.dir.join("pid")), survives);
    }
}

/// Runs again in a second process, which plays the fleet that is killed.
#[tokio::test]
async fn a_run_does_not_start_beside_the_children_of_a_killed_one() {
    const VICTIM: &str = "FLEET_TEST_VICTIM_DIR";
    if let Some(dir) = std::env::var_os(VICTIM) {
        let dir = Path::new(&dir);
        let bench = TestBed {
            supervisor: Supervisor::start(&dir.join("lock")).unwrap(),
            log: super::testing::log_to(dir.join("log"), Masker::default()),
            dir: dir.into(),
            outside: tempfile::tempdir_in(dir).unwrap(),
        };
        run(&bench, "true").await;
        let script = format!("{STUBBORN}; mv pid first\n{DETACHED}\necho >ready; wait");
        run(&bench, &script).await;
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .arg("a_run_does_not_start_beside_the_children_of_a_killed_one")
        .env(VICTIM, dir.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    until(|| dir.path().join("ready").exists()).await;
    victim.kill().unwrap();
    victim.wait().unwrap();
    let _next = Supervisor::start(&dir.path().join("lock")).unwrap();
    assert!(!is_alive(&dir.path().join("first")));
    assert!(!is_alive(&dir.path().join("pid")));
}

#[tokio::test]
async fn huge_and_invalid_output_is_logged_whole_and_kept_bounded() {
    let bench = TestBed::new();
    let script = r"head -c 5000000 /dev/zero | tr '\0' x; printf '\377\033[2Jend'";
    let ran = run(&bench, script).await;
    assert!(ran.stdout.len() < Tail::CUT_BYTES + 100);
    assert!(ran.stdout.starts_with("[earlier output is in the log]\nxx"));
    assert!(ran.stdout.ends_with("x\u{fffd}\x1b[2Jend"));
    assert!(ran.tail.len() < 5000);
    assert_eq!(fs::metadata(bench.log_path()).unwrap().len(), 5_000_008);
}

#[tokio::test]
async fn a_secret_in_two_writes_is_masked_in_the_log_but_not_in_the_data() {
    let (bench, mut env) = (TestBed::new(), Env::new());
    env.set("LOG", bench.log_path());
    let script = r#"printf 'a hunter2'
        until [ -s "$LOG" ]; do sleep 0.01; done
        printf '"hunter2 hunter2\\"hunter2'"#;
    let ran = run_shell(&bench, shell(&bench, script, &env))
        .await
        .unwrap();
    bench.log.note(&format!("$ echo {SECRET}")).unwrap();
    assert_eq!(bench.logged(), "a *** ***\n$ echo ***\n");
    assert_eq!(ran.tail, "a *** ***");
    assert!(ran.stdout.contains(SECRET));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_is_an_error_that_ends_the_script() {
    let (mut bench, env) = (TestBed::new(), Env::new());
    bench.log = super::testing::log_to("/dev/full", Masker::default());
    let script = format!("{STUBBORN}; echo hello; wait");
    let failed = run_shell(&bench, shell(&bench, &script, &env)).await;
    assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
    until(|| !is_alive(&bench.dir.join("pid"))).await;
}

#[test]
fn a_group_is_stopped_even_where_processes_cannot_be_listed() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    let mut child = Command::new("sleep")
        .arg("60")
        .process_group(0)
        .spawn()
        .unwrap();
    let blind = format!("processes() {{ :; }}; stop {}", child.id());
    let mut script = Command::new("sh");
    script.args(["-c", include_str!("groups.sh"), "sh", "eval", &blind]);
    script.output().unwrap();
    assert!(child.wait().unwrap().signal().is_some());
}
