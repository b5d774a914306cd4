use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use insta::assert_snapshot;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;

use super::board::TaskCard;
use super::{Board, Dashboard, DashboardAction, DashboardUpdate, log_view};
use crate::model::{Masker, StateKind, TaskId, UserOrder};
use crate::view::{Page, Tone};

const SECRET: &str = "hunter2-hunter2";

fn card(id: &str, wave: usize, state: StateKind, note: &str) -> TaskCard {
    let has_run = state != StateKind::Pending;
    TaskCard {
        id: TaskId::new(id),
        name: id.into(),
        wave,
        state,
        time: if has_run { "1m05s" } else { "" }.into(),
        cost: if has_run { "$0.42" } else { "" }.into(),
        note: note.into(),
    }
}

fn board(cards: Vec<TaskCard>) -> Board {
    Board {
        name: "work".into(),
        run_state: (Tone::Active, "running".into()),
        facts: vec!["2m10s".into(), "$0.84".into(), "fleet/work".into()],
        pause: None,
        cards,
    }
}

fn masker() -> Masker {
    Masker::new([("API_KEY".into(), SECRET.into())].into_iter(), &[])
}

fn three() -> Dashboard {
    let cards = vec![
        card("types", 1, StateKind::Done, "Typed every model"),
        card("api", 2, StateKind::Running, "agent: Edit src/api.ts"),
        card("notes", 3, StateKind::Pending, "needs `api`"),
    ];
    Dashboard::new(board(cards), masker(), true)
}

fn many(running: usize) -> Board {
    let item = |number| {
        let state = match usize::cmp(&number, &running) {
            std::cmp::Ordering::Less => StateKind::Done,
            std::cmp::Ordering::Equal => StateKind::Running,
            std::cmp::Ordering::Greater => StateKind::Pending,
        };
        card(&format!("types:{number}"), 1, state, "")
    };
    board((0..10_000).map(item).collect())
}

fn drawn(dashboard: &mut Dashboard, width: u16, height: u16) -> TestBackend {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| dashboard.draw(frame)).unwrap();
    terminal.backend().clone()
}

fn screen(dashboard: &mut Dashboard) -> String {
    drawn(dashboard, 80, 24).to_string()
}

/// Presses keys, passes every check, and gives the other requests.
fn press(dashboard: &mut Dashboard, keys: &str) -> Vec<DashboardAction> {
    let mut requests = Vec::new();
    for key in keys.chars() {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            '\x7f' => KeyCode::Backspace,
            key => KeyCode::Char(key),
        };
        match dashboard.input(&Event::Key(code.into())) {
            Some(DashboardAction::Check(order)) => dashboard.propose(order),
            request => requests.extend(request),
        }
    }
    requests
}

fn fill(dashboard: &mut Dashboard, page: Page) {
    dashboard.handle(DashboardUpdate::Pane(dashboard.focus().unwrap(), page));
}

fn numbered_lines(count: usize) -> Page {
    Page::of(
        Tone::Plain,
        (1..=count)
            .map(|it| format!("line {it}.\n"))
            .collect::<String>()
            .trim_end(),
    )
}

fn chosen(dashboard: &Dashboard) -> String {
    dashboard.focus().unwrap().task.to_string()
}

#[test]
fn tasks_are_listed_by_wave_above_the_running_one_s_log() {
    let mut dashboard = three();
    fill(&mut dashboard, numbered_lines(9));
    assert_snapshot!(drawn(&mut dashboard, 80, 16));
}

#[test]
fn a_wide_screen_has_the_pane_beside_the_list() {
    let mut dashboard = three();
    fill(&mut dashboard, numbered_lines(2));
    assert_snapshot!(drawn(&mut dashboard, 150, 10));
}

#[test]
fn no_screen_is_too_small_in_any_mode() {
    for keys in ["", "\n", "?", "s日本語", "a", "/none"] {
        let mut dashboard = three();
        fill(&mut dashboard, Page::of(Tone::Plain, "日本語\tof a log"));
        press(&mut dashboard, keys);
        for (width, height) in [(0, 0), (1, 1), (2, 30), (5, 5), (20, 4), (200, 1), (200, 5)] {
            drawn(&mut dashboard, width, height);
        }
        assert!(screen(&mut dashboard).contains("1 running"));
    }
}

#[test]
fn the_choice_follows_the_run_until_a_person_makes_it() {
    let mut dashboard = Dashboard::new(many(5_000), masker(), true);
    assert!(screen(&mut dashboard).contains("› types:5000"));
    dashboard.handle(DashboardUpdate::Board(many(9_000), masker()));
    assert!(screen(&mut dashboard).contains("› types:9000"));
    press(&mut dashboard, "k");
    dashboard.handle(DashboardUpdate::Board(many(9_500), masker()));
    assert_eq!(chosen(&dashboard), "types:8999");
    press(&mut dashboard, "Gn");
    assert_eq!(chosen(&dashboard), "types:9500");
}

#[test]
fn a_filter_goes_by_id_or_by_state() {
    let mut dashboard = three();
    press(&mut dashboard, "/NOTE\n");
    assert_eq!(chosen(&dashboard), "notes");
    press(&mut dashboard, "\x1b/done\n");
    assert_eq!(chosen(&dashboard), "types");
    assert_eq!(press(&mut dashboard, "/x\nay"), []);
    assert!(screen(&mut dashboard).contains("No task matches."));
}

#[test]
fn an_order_needs_its_message_or_a_yes() {
    let (mut dashboard, task) = (three(), TaskId::new("api"));
    assert_eq!(press(&mut dashboard, "a\ncnCqs \n\x1brno\x1b"), []);
    let message = String::from("quit and say");
    assert_eq!(
        press(&mut dashboard, "squit and sayy\x7f\nayCy"),
        [
            DashboardAction::Give(UserOrder::Steer {
                task: task.clone(),
                message
            }),
            DashboardAction::Give(UserOrder::Approve { task }),
            DashboardAction::Give(UserOrder::CancelRun),
        ]
    );
}

#[test]
fn an_order_stays_with_its_task_while_the_list_changes() {
    let mut dashboard = three();
    press(&mut dashboard, "c");
    dashboard.handle(DashboardUpdate::Board(many(1), masker()));
    let task = TaskId::new("api");
    assert_eq!(
        press(&mut dashboard, "y"),
        [DashboardAction::Give(UserOrder::Cancel { task })]
    );
}

#[test]
fn pasted_text_is_never_keys() {
    let mut dashboard = three();
    let paste = Event::Paste("ay\rq".into());
    assert_eq!(dashboard.input(&paste), None);
    press(&mut dashboard, "r");
    assert_eq!(dashboard.input(&paste), None);
    let (task, message) = (TaskId::new("api"), "ay\nq".into());
    assert_eq!(
        press(&mut dashboard, "\n"),
        [DashboardAction::Give(UserOrder::Reject { task, message })]
    );
}

#[test]
fn ctrl_c_gets_out_of_a_message() {
    let mut dashboard = three();
    press(&mut dashboard, "shalf");
    let key = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    assert_eq!(
        dashboard.input(&Event::Key(key)),
        Some(DashboardAction::Interrupt)
    );
}

#[test]
fn a_log_stands_still_while_it_is_scrolled_back() {
    let mut dashboard = three();
    fill(&mut dashboard, numbered_lines(100));
    assert!(screen(&mut dashboard).contains("line 100."));
    press(&mut dashboard, "\ng");
    fill(&mut dashboard, numbered_lines(200));
    assert!(screen(&mut dashboard).contains("line 1."));
    press(&mut dashboard, "G");
    fill(&mut dashboard, numbered_lines(200));
    assert!(screen(&mut dashboard).contains("line 200."));
}

#[test]
fn one_task_s_text_is_never_shown_under_another_s_name() {
    let mut dashboard = three();
    let late = dashboard.focus().unwrap();
    fill(&mut dashboard, numbered_lines(1));
    press(&mut dashboard, "j");
    dashboard.handle(DashboardUpdate::Pane(late, numbered_lines(1)));
    assert!(!screen(&mut dashboard).contains("line 1."));
}

#[test]
fn the_pane_defuses_escapes_and_masks_a_secret_that_a_row_would_split() {
    let mut dashboard = three();
    let text = format!("\x1b[2J{}{SECRET}", "-".repeat(66));
    fill(&mut dashboard, Page::of(Tone::Plain, text));
    let screen = screen(&mut dashboard);
    assert!(
        screen.contains("␛[2J") && !screen.contains("hunter"),
        "{screen}"
    );
}

#[test]
fn without_colour_no_cell_has_any() {
    let is_coloured = |dashboard: &mut Dashboard| {
        let backend = drawn(dashboard, 80, 24);
        (backend.buffer().content().iter()).any(|cell| cell.fg != Color::Reset)
    };
    let mut dashboard = three();
    assert!(is_coloured(&mut dashboard));
    dashboard.has_colour = false;
    assert!(!is_coloured(&mut dashboard));
}

#[test]
fn only_the_end_of_a_huge_log_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let mut file = File::create(&path).unwrap();
    file.seek(SeekFrom::Start(1_000_000_000)).unwrap();
    file.write_all(b"\nthe end\n").unwrap();
    let text: String = log_view(&path).spans().map(|(_, text)| text).collect();
    assert_eq!(
        text,
        "`fleet logs` has the 999.9 MB before this.\nthe end\n"
    );
}
