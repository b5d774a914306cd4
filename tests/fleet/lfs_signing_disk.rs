//! Git LFS, signed commits and a disk that fills. `scripts/test-lfs-signing-disk` runs these.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::harness::{Project, Ran};

const CHAIN: &str = r#"
    tasks:
      a: { brief: "do: echo A > a", owns: a }
      b: { brief: "do: cat a > b", owns: b, needs: a }
"#;

fn equip(project: &Project, program: &str) {
    let installed = which::which(program).expect("scripts/test-lfs-signing-disk names its package");
    std::os::unix::fs::symlink(installed, project.sandbox.join("bin").join(program)).unwrap();
}

#[test]
#[ignore = "run scripts/test-lfs-signing-disk"]
fn lfs_files_arrive_whole_and_land_as_pointers() {
    let project = Project::new(
        r#"
        tasks:
          a: { run: cat old.bin old.bin > new.bin, owns: new.bin }
          b: { run: cat new.bin > seen, owns: seen, needs: a }
        "#,
    );
    equip(&project, "git-lfs");
    project
        .write("early.bin", "committed before LFS")
        .commit("Early");
    project.write("old.bin", "large\n");
    project.sh("git lfs install; git lfs track '*.bin'; git add .gitattributes old.bin; git commit -qm LFS");
    project.apply().exits(0).never_says("changed during");
    assert!(
        project
            .landed("new.bin")
            .starts_with("version https://git-lfs")
    );
    assert_eq!(project.landed("seen"), "large\nlarge");

    project.fleet("clean").exits(0).never_says("Kept");
    project.fleet("merge --yes").exits(0);
    assert_eq!(project.read("new.bin"), "large\nlarge\n");
}

fn signing() -> Project {
    let project = Project::new(CHAIN);
    equip(&project, "ssh-keygen");
    project.sh(
        "ssh-keygen -q -t ed25519 -N '' -f ~/key; echo test@example.com $(cat ~/key.pub) > ~/signers
         git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgsign true
         git config gpg.ssh.allowedSignersFile ~/signers",
    );
    project
}

#[test]
#[ignore = "run scripts/test-lfs-signing-disk"]
fn every_commit_on_the_branch_is_signed() {
    let project = signing();
    project.apply().exits(0);
    assert_eq!(project.git("log --format=%G? main..fleet/work"), "G\nG\nG");
}

#[test]
#[ignore = "run scripts/test-lfs-signing-disk"]
fn a_signer_that_stops_answering_pauses_the_run_with_nothing_unsigned() {
    let project = signing();
    project.program(
        "signer",
        "#!/bin/sh\nwhile [ -e $PROBE/asleep ]; do sleep 0.1; done; exec ssh-keygen \"$@\"",
    );
    project.git("config gpg.ssh.program signer");
    project.edit("echo A > a", "echo A > a; signal asleep");
    project.apply().exits(3).says("did not answer");
    assert_eq!(project.git("branch --list fleet/work"), "");

    project.sh("rm $PROBE/asleep");
    project.apply().exits(0);
    assert_eq!(project.launches(), "a b");
    assert_eq!(project.git("log --format=%G? main..fleet/work"), "G\nG\nG");
}

/// A file system in memory, which can be given more room.
struct Disk(std::path::PathBuf);

impl Disk {
    fn mount(&self, options: &str) {
        let mut mount = Command::new("mount");
        Ran::of(
            mount
                .args(["-t", "tmpfs", "-o", options, "tmpfs"])
                .arg(&self.0),
        )
        .exits(0);
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "run scripts/test-lfs-signing-disk"]
fn wherever_the_disk_fills_the_run_stops_and_then_resumes() {
    let mut pauses = 0;
    for room in (0..).step_by(12) {
        let original = Project::new(CHAIN);
        let disk = Disk(original.sandbox.join("disk"));
        original.sh("mkdir ../disk");
        disk.mount("size=64m");
        original.sh("cp -R . ../disk/repo");
        let project = (original.at(disk.0.join("repo")))
            .with_env("XDG_STATE_HOME", disk.0.to_str().unwrap())
            .with_env("TMPDIR", disk.0.to_str().unwrap());
        let space = rustix::fs::statvfs(&disk.0).unwrap();
        let used = (space.f_blocks - space.f_bfree) * space.f_frsize;
        disk.mount(&format!("remount,size={}", used + room * 1024));

        let first = project.apply().never_says("panicked");
        if first.code == Some(0) {
            assert_eq!(project.landed("b"), "A");
            break;
        }
        pauses += u32::from(first.code == Some(3));
        let landed = project.git("log --branches --format=%(trailers:key=Fleet-Task,valueonly)");
        project.launches();

        disk.mount("remount,size=64m");
        let second = project.apply();
        assert_eq!(second.code, Some(0), "with {room} KiB: {first}\n{second}");
        assert_eq!(project.landed("b"), "A");
        assert_eq!(project.landed_tasks(), ["a", "b"]);
        let launches = project.launches();
        assert!(
            !landed
                .split_whitespace()
                .any(|task| launches.contains(task))
        );
        project.git("fsck --strict");
    }
    assert!(pauses > 10, "the disk filled during only {pauses} runs");
}
