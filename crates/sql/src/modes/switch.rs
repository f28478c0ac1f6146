//! Refuses a table that was made for another mode, whose rows this one would misread.

use afterimage_model::{Error, Mode, Result, Stamp, Storage, Table};

use crate::{Database, StoredTable, names};

/// `earlier` is what this pipeline has written the table as, if it has.
pub(crate) fn check<D: Database>(
    database: &mut D,
    source: &Table,
    stored: &StoredTable,
    earlier: Option<&Storage>,
) -> Result<()> {
    let (mode, name) = (source.storage.mode, &stored.name);
    let elsewhere =
        format!("name a new table with to_table, and use --reload {}", source.name.table);
    let was = earlier.map_or(Mode::Mirror, |it| it.mode);
    if was != Mode::Mirror && was != mode {
        return Err(Error::new(format!("{name} has the mode {was}, and the rules now say {mode}"))
            .fix(format!("give its rule mode = \"{was}\" again; or {elsewhere}")));
    } else if mode == Mode::Mirror {
        return Ok(());
    }
    let positions = names::match_columns(source, stored)?;
    let position = |stamp| positions[source.position_of_stamp(stamp)?];
    for &stamp in mode.stamps().iter().filter(|&&stamp| position(stamp).is_none()) {
        let (old, new) = (earlier.and_then(|it| it.name_of(stamp)), source.storage.name_of(stamp));
        let new = new.unwrap_or_default();
        if let Some(old) = old.filter(|old| *old != new) {
            return Err(Error::new(format!("{name} has {old}, which the rules now call {new}"))
                .fix("rename that column at the target too"));
        } else if matches!(stamp, Stamp::ValidFrom | Stamp::ValidTo | Stamp::Sequence)
            && database.has_rows(&stored.relation)?
        {
            return Err(Error::new(format!("{name} has rows and no {new}, so it is no {mode}"))
                .fix(elsewhere));
        }
    }
    let key = Vec::from_iter(source.key.iter().filter_map(|&field| positions[field]));
    let is_within_key = |unique: &Vec<usize>| unique.iter().all(|it| key.contains(it));
    if mode.keeps_every_change() && stored.unique_keys.iter().any(is_within_key) {
        let defined = source.as_defined();
        let wanted = Vec::from_iter(defined.key_names()).join(", ");
        return Err(Error::new(format!("{name} takes one row for each key, so it is no {mode}"))
            .fix(format!("make ({wanted}) its only unique key; or {elsewhere}")));
    }
    Ok(())
}

/// For a table that is new to the pipeline. Only the usual names of another mode's stamps can show that
/// it has a past, which a reload would erase.
pub(crate) fn check_for_other_past<D: Database>(
    database: &mut D,
    source: &Table,
    stored: &StoredTable,
) -> Result<()> {
    let sent = names::match_columns(source, stored)?;
    let find = |stamp: &Stamp| {
        stored.columns.iter().position(|it| it.name.eq_ignore_ascii_case(stamp.usual_name()))
    };
    for mode in Mode::ALL.into_iter().filter(|mode| *mode != source.storage.mode) {
        let stamps: Option<Vec<_>> = mode.stamps().iter().map(find).collect();
        let Some(&unsent) = stamps.iter().flatten().find(|&&at| !sent.contains(&Some(at))) else {
            continue;
        };
        let (name, column) = (&stored.name, &stored.columns[unsent].name);
        if database.has_values(stored, column)? {
            return Err(Error::new(format!(
                "{name} has values in {column}, so it has the mode {mode}"
            ))
            .fix(format!(
                "give it a rule with mode = \"{mode}\", or name another table with to_table"
            )));
        }
    }
    Ok(())
}
