//! Names the indexes and constraints. Each keeps its own name wherever the target allows that.

use std::collections::{HashMap, HashSet};

use afterimage_model::TableName;
use xxhash_rust::xxh3::xxh3_64;

use super::{Part, PartKind, SchemaDialect};

/// The name, or if it has more than `longest` bytes its start and a hash of the whole.
pub fn shortened(name: &str, longest: usize) -> String {
    if name.len() <= longest {
        return name.to_owned();
    }
    let hash = format!("_{:08x}", xxh3_64(name.as_bytes()) >> 32);
    format!("{}{hash}", &name[..name.floor_char_boundary(longest - hash.len())])
}

fn ending(kind: PartKind) -> Option<&'static str> {
    match kind {
        PartKind::Check => Some("check"),
        PartKind::Unique => Some("key"),
        PartKind::Index => Some("idx"),
        PartKind::ForeignKey => Some("fkey"),
        _ => None,
    }
}

/// A part with no name is named after its table and columns. One whose name is wanted twice gets its
/// table's name in front.
pub(super) fn name_parts<S: SchemaDialect>(tables: &mut [(&TableName, &mut Vec<Part>)]) {
    let place = |table: &TableName, kind: PartKind, name: &str| {
        let within = if S::has_shared_names(kind) { "" } else { &table.table };
        (table.schema.clone(), within.to_owned(), name.to_lowercase())
    };
    // MySQL gives a foreign key and its index one name. Elsewhere an index can have no table's name.
    let namespace = |table: &TableName, kind: PartKind, name: &str| {
        let is_index = matches!(kind, PartKind::Index | PartKind::Unique);
        (is_index, place(table, kind, name))
    };
    let mut taken = HashSet::new();
    for (table, _) in tables.iter().filter(|_| S::has_shared_names(PartKind::Index)) {
        taken.insert(namespace(table, PartKind::Index, &table.table));
        taken.insert(namespace(table, PartKind::Index, &format!("{}_pkey", table.table)));
    }
    let mut wanted = HashMap::<_, usize>::new();
    for (table, parts) in tables.iter() {
        for part in parts.iter().filter(|it| ending(it.kind).is_some()) {
            *wanted.entry(namespace(table, part.kind, &part.name)).or_default() += 1;
        }
    }
    for (table, parts) in tables {
        let mut constraints = HashSet::new();
        for part in parts.iter_mut() {
            let Some(ending) = ending(part.kind) else { continue };
            let own = namespace(table, part.kind, &part.name);
            let is_contested = wanted[&own] > 1 || taken.contains(&own);
            let stem = match &*part.name {
                "" => format!("{}_{}_{ending}", table.table, part.columns.join("_")),
                name if is_contested => format!("{}_{name}", table.table),
                name => name.to_owned(),
            };
            for number in 0.. {
                let name = if number == 0 { stem.clone() } else { format!("{stem}{number}") };
                part.name = shortened(&name, S::LONGEST_NAME);
                let is_constraint =
                    part.kind != PartKind::Index && S::has_shared_names(PartKind::Index);
                let place = namespace(table, part.kind, &part.name);
                let is_free =
                    !taken.contains(&place) && (place == own || !wanted.contains_key(&place));
                if is_free && (!is_constraint || constraints.insert(part.name.clone())) {
                    taken.insert(place);
                    break;
                }
            }
        }
    }
}
