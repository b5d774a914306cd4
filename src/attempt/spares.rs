//! Making worktrees ready for tasks that have yet to start.

use super::bench::Bench;
use super::{Errand, Halt, Link, Site};
use crate::model::CommitId;

pub struct Spares {
    /// The size that the pool should reach.
    pub wanted: usize,
    pub start: CommitId,
    pub errand: Errand,
}

impl Spares {
    /// A failure is no one's yet: the task that gets the worktree meets it again, and reports it.
    pub async fn run(self, site: &Site, link: Link) -> Result<(), Halt> {
        let mut bench = Bench {
            site,
            errand: &self.errand,
            link,
        };
        let tree = site.repo.tree_of(&self.start)?;
        // A step with no `inputs` runs before every task anyway, and later ones may rely on it.
        let lasting = site
            .setup
            .iter()
            .take_while(|step| step.inputs.is_some())
            .count();
        while let Some(mut worktree) = site
            .pool
            .lease_spare(self.wanted, || !bench.link.controls.is_empty())?
        {
            worktree.check_out(None, &self.start, &tree)?;
            bench
                .set_up(&mut worktree, &tree, &site.setup[..lasting])
                .await?;
        }
        Ok(())
    }
}
