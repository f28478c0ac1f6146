//! Entry points for the fuzzers.

use std::path::Path;

use afterimage_model::{Event, Result};

use crate::folder::Folder;
use crate::format::{Item, SequenceFile};

/// Reads all of the first sequence file of the trail whose id is `t`.
pub fn read_first_file(folder: &Path, mut visit: impl FnMut(Event)) -> Result<()> {
    let mut file = SequenceFile::open(&Folder(folder.to_owned()), "t", 1)?;
    let mut offset = file.start;
    while !file.ends_at(offset)? {
        let (item, end) = file.item(offset)??;
        assert!(end > offset);
        if let Item::Segment(mut segment) = item {
            assert!(segment.stamp.commit_time().ends_with('Z'));
            visit(Event::Begin(segment.stamp.transaction()));
            while segment.has_more() {
                let action = segment.take_action();
                visit(action.ok_or_else(|| file.damage(offset, "an action is malformed"))?.1);
            }
        }
        offset = end;
    }
    Ok(())
}
