//! Chooses the cheapest way to make a [doubted](crate::doubt) table right again.

use std::sync::Arc;

use afterimage_model::{Event, LoadStage, Result, Slice, Table, TableName};
use tracing::{info, warn};

use crate::doubt::{Doubt, Extent};
use crate::{Capture, Database, SourceTable, load};

pub(crate) enum Cure {
    /// Read the table, or a slice of it, while it stays followed. The target reconciles.
    Reread(Arc<Table>, Option<Slice>),
    /// Send its rows to a target that does not, with no clear, while it stays followed.
    Resend(Arc<Table>, Option<Slice>),
    /// Describe it anew, and load it from a new join point.
    Restart,
}

pub(crate) fn choose<D: Database>(
    database: &mut D,
    name: &TableName,
    doubt: &Doubt,
    capture: &mut Capture<D::Table>,
) -> Result<Cure> {
    let Some(state) = capture.tables.get(name).filter(|_| !doubt.suspends()).cloned() else {
        return Ok(Cure::Restart);
    };
    let (table, target) = (database.definition(&state)?, &capture.start.target);
    let mut slice = doubt.slice.clone();
    if let Some(Slice { column, .. }) = &slice
        && !capture.outlet.keeps_slices_apart(&table, column)?
    {
        slice = None;
    }
    Ok(if !target.reconciles {
        match doubt.extent == Extent::Values && capture.can_resend(&table)? {
            true => Cure::Resend(table, slice),
            false => Cure::Restart,
        }
    } else if load::is_resumable(&state.table, &table, capture.outlet, target)? {
        Cure::Reread(table, slice)
    } else {
        Cure::Restart
    })
}

impl Cure {
    pub fn is_partial(&self) -> bool {
        matches!(self, Self::Reread(_, Some(_)) | Self::Resend(_, Some(_)))
    }
}

/// Logs and counts a reload that the target has accepted.
pub(crate) fn announce<T: SourceTable>(
    name: &TableName,
    cause: &str,
    is_partial: bool,
    capture: &Capture<T>,
) {
    match is_partial {
        true => info!("reloading {name} in part, because {cause}"),
        false => warn!("reloading {name} because {cause}"),
    }
    capture.outlet.report().record_healing_reload(name);
}

impl<T: SourceTable> Capture<'_, '_, T> {
    /// Deletes the target's rows of a slice that is empty at the source, as after a partition is
    /// dropped. It is called between transactions. Where that cannot be done, it is a doubt.
    pub fn delete_slice(&mut self, table: &Arc<Table>, slice: Slice, cause: &str) -> Result<()> {
        let name = &table.name;
        if !self.sends_changes_of(name)
            || self.tables.is_loading(name)
            || !self.start.target.reconciles
            || !self.heals()
            || !self.outlet.keeps_slices_apart(table, &slice.column)?
        {
            return self.doubt(table, Doubt::rows(cause).within(Some(slice)));
        }
        info!("deleting a part of {name}, because {cause}");
        for stage in [LoadStage::ReconcileSlice(slice.into()), LoadStage::Done] {
            self.outlet.push(Event::Load(table.clone(), stage));
        }
        Ok(())
    }
}
