//! Decides what a run does with the store that it finds.
//!
//! The store commits first, under a random id, and the target then commits that id in its
//! checkpoint. So a sound store is at the checkpoint's commit, or one commit past it.

use std::path::Path;

use afterimage_engine::{Checkpoint, Key, KeyOwner, PlainText};
use afterimage_model::{Error, Result};

use crate::store::{Content, Head, Owner};

pub const COMMIT: Key<PlainText> = Key::new(KeyOwner { name: "the row store", version: 1 }, "rows");

pub enum Recovery {
    InStep(Head),
    /// The target never committed what the store last did.
    Ahead(Head),
    /// The pipeline has committed nothing with a store.
    Unused,
    /// The store does not have what the target was sent.
    Gap(Error),
}

pub fn assess(
    path: &Path,
    head: Option<Head>,
    owner: &Owner,
    checkpoint: &Checkpoint,
    completes_feed: bool,
) -> Result<Recovery> {
    head.iter().try_for_each(|head| check_owner(path, head, owner))?;
    let Some(PlainText(commit)) = checkpoint.read(&COMMIT)? else { return Ok(Recovery::Unused) };
    let state = match head {
        Some(head) if (head.content != Content::Sent) != completes_feed => match completes_feed {
            true => "was filled without partial_rows=complete",
            false => "was filled with partial_rows=complete",
        },
        Some(head) if head.commit.as_ref() == Some(&commit) => return Ok(Recovery::InStep(head)),
        Some(head) if head.previous.as_ref() == Some(&commit) => return Ok(Recovery::Ahead(head)),
        Some(_) => "is out of step with the target's checkpoint",
        None => "is missing",
    };
    let message = format!("there is a gap, as the row store {} {state}", path.display());
    Ok(Recovery::Gap(Error::gap(message).fix(
        "put back the store that this pipeline last used; or --reload, with no names, fills a new \
         one, and --accept-gap goes on with an empty one",
    )))
}

/// A store is also this pipeline's if an earlier one of its name and target left it behind.
pub fn check_owner(path: &Path, Head { owner: found, .. }: &Head, owner: &Owner) -> Result<()> {
    if found.id == owner.id || (found.name == owner.name && found.target == owner.target) {
        return Ok(());
    }
    let (path, Owner { name, target, .. }) = (path.display(), found);
    Err(Error::gap(format!(
        "the row store {path} belongs to the pipeline {name}, which goes to {target}"
    ))
    .fix("give each pipeline its own rows.store; if this one's is lost, name a new file and --reload"))
}

/// A forgotten setting would otherwise leave the store behind, and perhaps a reload half done.
pub fn check_unneeded(checkpoint: &Checkpoint) -> Result<()> {
    match checkpoint.read(&COMMIT)? {
        None => Ok(()),
        Some(_) => Err(Error::gap("this pipeline has run with a row store, and now has none")
            .fix("give its rows.store; to go on without, add --reload or --accept-gap")),
    }
}
