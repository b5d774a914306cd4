//! Worktrees are made ahead of the tasks that will want them.

use crate::harness::{Project, wait_until};

#[test]
fn a_wider_wave_finds_its_worktrees_made_and_set_up() {
    let project = Project::new(
        r#"
        workspace:
          setup: [{ run: echo installed >> $PROBE/setups, inputs: README.md }]
        tasks:
          first: { brief: "do: wait_for go" }
          later:
            needs: first
            for_each: [x, y, z]
            brief: "do: signal {{ item }}; wait_for x; wait_for y; wait_for z"
        "#,
    );
    let run = project.start("apply --yes");
    wait_until("three setups", || {
        project.probe("setups").lines().count() == 3
    });
    project.signal("go");
    run.wait().exits(0);
    assert_eq!(project.probe("setups").lines().count(), 3);
    assert_eq!(project.git("worktree list").lines().count(), 1 + 3);
}
