//! The rules of `git check-ref-format --branch`, which `validate` must apply without git.

/// Leaves room for suffixes within the 255 bytes of a file's name.
pub(super) const MAX_NAME_BYTES: usize = 200;

pub const BRANCH_RULES: &str =
    "git allows no spaces, no `..`, none of `~^:?*[\\`, no `.` or `-` at the start, and not `HEAD`";

pub fn is_branch(name: &str) -> bool {
    let is_part = |part: &str| {
        (1..=MAX_NAME_BYTES).contains(&part.len())
            && !part.starts_with('.')
            && !part.ends_with(".lock")
    };
    name.split('/').all(is_part)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !["..", "@{"].iter().any(|banned| name.contains(banned))
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !matches!(name, "@" | "HEAD")
}
