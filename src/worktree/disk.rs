//! Files in a worktree, which an agent may have made read-only or turned into links.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::git::{At, Result, paths_in};
use crate::model::RepoPath;

/// Removes a file, a link or a whole folder. Links are never followed.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path).or_else(|error| {
            if error.kind() != ErrorKind::PermissionDenied {
                return Err(error);
            }
            make_all_accessible(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.at(path)
}

/// Replaces a file in one step, so that a kill leaves it whole.
pub(super) fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let next = path.with_extension("next");
    let write = || {
        fs::write(&next, serde_json::to_vec(value)?)?;
        fs::rename(&next, path)
    };
    write().at(path)
}

/// Lets the owner read a file, or list and change a folder. Says whether it is a folder.
///
/// Where that is not allowed, the step that needed it fails and names the file.
pub(super) fn make_accessible(path: &Path) -> bool {
    let Ok(about) = fs::symlink_metadata(path) else {
        return false;
    };
    let needed = if about.is_dir() { 0o700 } else { 0o400 };
    let mode = about.permissions().mode();
    if mode & needed != needed && !about.is_symlink() {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode | needed));
    }
    about.is_dir()
}

pub(super) fn make_all_accessible(path: &Path) {
    if make_accessible(path) {
        paths_in(path).for_each(|path| make_all_accessible(&path));
    }
}

/// Whether a file in `folder` can be made executable, and made not to be.
pub(super) fn keeps_modes(folder: &Path) -> Result<bool> {
    let file = tempfile::tempfile_in(folder).at(folder)?;
    Ok([0o700, 0o600].into_iter().all(|mode| {
        let set = file.set_permissions(Permissions::from_mode(mode));
        (set.and_then(|()| file.metadata()))
            .is_ok_and(|about| about.permissions().mode() & 0o700 == mode)
    }))
}

/// Whether no folder on the way to `path` is a link or a file.
pub(super) fn stays_inside(root: &Path, path: &RepoPath) -> bool {
    path.folders().all(|folder| {
        let about = fs::symlink_metadata(root.join(RepoPath::new(folder).as_path()));
        about.ok().is_none_or(|about| about.is_dir())
    })
}

/// The git folder that the `.git` file of `worktree` names.
pub(super) fn linked_git_dir(worktree: &Path) -> Option<PathBuf> {
    let link = fs::read(worktree.join(".git")).ok()?;
    let git_dir = link.trim_end().strip_prefix(b"gitdir: ")?;
    worktree.join(git_dir.to_path_lossy()).canonicalize().ok()
}

/// Whether `git_dir` was made for a worktree at `worktree`.
pub(super) fn is_registered(worktree: &Path, git_dir: &Path) -> bool {
    let link = fs::read(git_dir.join("gitdir")).unwrap_or_default();
    let file = git_dir.join(link.trim_end().to_path_lossy());
    // Git may spell the same folder another way: from `git_dir`, or on macOS with other accents.
    let is_same = |folder: &Path| {
        folder == worktree
            || matches!((folder.canonicalize(), worktree.canonicalize()), (Ok(a), Ok(b)) if a == b)
    };
    file.parent().is_some_and(is_same)
}

/// Mends a `.git` file that an agent removed or that a moved repository left stale. Without it, git
/// commands in the worktree would find some repository further up.
pub(super) fn link(worktree: &Path, git_dir: &Path) -> Result<()> {
    let file = worktree.join(".git");
    let link = [b"gitdir: ", git_dir.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if fs::read(&file).ok().as_ref() != Some(&link) {
        remove(&file)?;
        fs::write(&file, link).at(&file)?;
    }
    Ok(())
}
