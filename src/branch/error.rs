//! What stands in the way of reading or changing a branch.

use std::path::PathBuf;

use miette::Diagnostic;

use crate::git::{BranchName, GitError};
use crate::model::{RepoPath, listing};
use crate::store::LockError;

pub type Result<T> = std::result::Result<T, BranchError>;

#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum BranchError {
    #[error(transparent)]
    #[diagnostic(transparent)]
    Git(#[from] GitError),

    #[error("cannot read `{path}` {place}: {problem}")]
    #[diagnostic(code(bad_lock_file))]
    Lock {
        path: RepoPath,
        place: String,
        problem: LockError,
        #[help]
        help: String,
    },

    #[error("commit {commit} on `{branch}` was made by a newer fleet")]
    #[diagnostic(code(newer_commit), help("upgrade fleet"))]
    Newer { branch: BranchName, commit: String },

    #[error("`{branch}` holds unmerged work that started from `{started_from}`, not from here")]
    #[diagnostic(
        code(other_base),
        help(
            "go on with it by passing `--base {started_from}`, or merge it there first\n\
             to work here instead, {way_here}: `fleet apply` then lands this machine's saved results again"
        )
    )]
    OtherBase {
        branch: BranchName,
        started_from: String,
        way_here: String,
    },

    #[error("`{branch}` was built on commit {commit}, which `{base}` does not have here")]
    #[diagnostic(
        code(base_behind),
        help(
            "bring `{base}` up to date with `git pull`, and try again\n\
             if `{base}` was rewritten to be rid of that commit, run `git switch {branch} && git rebase --onto {base} {commit} && git switch -`"
        )
    )]
    BaseBehind {
        branch: BranchName,
        base: BranchName,
        commit: String,
    },

    #[error("cannot tell where `{0}` left the base")]
    #[diagnostic(
        code(no_common_history),
        help(
            "in a shallow clone, run `git fetch --unshallow`; otherwise name another branch with `--branch`"
        )
    )]
    Unrelated(BranchName),

    #[error("`{branch}` is checked out or being rebased in `{}`, so nothing can land on it", checkout.display())]
    #[diagnostic(
        code(branch_in_use),
        help("switch that checkout to another branch, then run `fleet apply` again")
    )]
    InUse {
        branch: BranchName,
        checkout: PathBuf,
    },

    #[error("`{0}` was reset, rewritten or deleted during the run")]
    #[diagnostic(
        code(branch_moved),
        help("run `fleet apply` again to go on from where it is now")
    )]
    Moved(BranchName),

    #[error("{situation}: {}", listing(files))]
    #[diagnostic(code(conflict))]
    Conflict {
        situation: String,
        files: Vec<RepoPath>,
        #[help]
        help: String,
    },

    #[error("the merge would overwrite files that are not committed: {}", listing(.0))]
    #[diagnostic(
        code(files_in_the_way),
        help("commit them or move them away, then run `fleet merge` again")
    )]
    InTheWay(Vec<RepoPath>),

    #[error("the merge has conflicts, and resolving them would commit what you have staged: {}", listing(.0))]
    #[diagnostic(
        code(staged_changes),
        help("commit or stash that, then run `fleet merge` again")
    )]
    Staged(Vec<RepoPath>),

    #[error("a {0} is in progress in your checkout")]
    #[diagnostic(code(checkout_busy), help("finish it, or run `git {0} --abort`"))]
    Busy(&'static str),
}

impl BranchError {
    pub(super) fn lock(path: &RepoPath, place: String, problem: LockError) -> Self {
        let help = match problem {
            LockError::Newer(_) => "upgrade fleet".into(),
            LockError::Conflict(_) => {
                "remove the markers, keep the lines of both sides (the newer one where a task has two), and commit".into()
            }
            LockError::Repeated(_) => "delete the older of the two lines, and commit".into(),
            LockError::Damaged(_) => format!(
                "restore it from a commit that `git log -- {path}` lists, and commit that\n\
                 deleting it instead makes fleet forget the merged work, and do it again"
            ),
        };
        Self::Lock {
            path: path.clone(),
            place,
            problem,
            help,
        }
    }
}
