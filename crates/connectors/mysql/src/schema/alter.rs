//! The statements that make and remove the parts of a table that exists.

use afterimage_schema::{ColumnSchema, TableSchema};
use afterimage_sql::schema::{Difference, Part, PartKind, column_part};

use crate::quote::identifier;

pub(super) fn column_definition(parts: &[Part], column: &str, ty: &str) -> String {
    let part = |kind| column_part(parts, kind, column);
    // MariaDB lets a generated column be neither, and a `timestamp` that says nothing may be NOT NULL.
    let first = match (part(PartKind::Generation), part(PartKind::NotNull)) {
        (Some(generation), _) => generation,
        (None, Some(_)) => "NOT NULL",
        (None, None) => "NULL",
    };
    let clauses = [
        (PartKind::Default, "DEFAULT "),
        (PartKind::OnUpdate, "ON UPDATE "),
        (PartKind::Identity, ""),
        (PartKind::Comment, "COMMENT "),
    ];
    let clauses =
        clauses.into_iter().filter_map(|(kind, word)| Some(format!(" {word}{}", part(kind)?)));
    format!("{} {ty} {first}{}", identifier(column), String::from_iter(clauses))
}

/// All but the partitioning is one statement, so the table is rebuilt at most once. `type_of` gives the
/// type that a column has now.
pub(super) fn statements(
    table: &TableSchema,
    from: &[Part],
    to: &[Part],
    type_of: impl Fn(&ColumnSchema) -> Option<String>,
) -> Vec<String> {
    let (difference, mut clauses) = (Difference::between(from, to), Vec::new());
    let is_added =
        |kind, name: &str| difference.added.iter().any(|it| it.kind == kind && it.name == name);
    for Part { kind, name, .. } in &difference.removed {
        clauses.push(match kind {
            PartKind::ForeignKey => format!("DROP FOREIGN KEY {}", identifier(name)),
            PartKind::Index | PartKind::Unique => format!("DROP INDEX {}", identifier(name)),
            PartKind::Check => format!("DROP CONSTRAINT {}", identifier(name)),
            PartKind::TableComment if !is_added(*kind, name) => "COMMENT ''".to_owned(),
            _ => continue,
        });
    }
    for name in difference.columns() {
        let (current, planned) =
            (table.column(name), column_part(to, PartKind::Type, name).map(str::to_owned));
        let kept = current.filter(|_| !is_added(PartKind::Type, name)).and_then(&type_of);
        match kept.or(planned) {
            _ if difference.drops(name) => {
                clauses.push(format!("DROP COLUMN {}", identifier(name)))
            }
            Some(ty) if current.is_some() => {
                clauses.push(format!("MODIFY {}", column_definition(to, name, &ty)))
            }
            Some(ty) => clauses.push(format!("ADD COLUMN {}", column_definition(to, name, &ty))),
            None => {}
        }
    }
    let alter = |clauses: &str| format!("ALTER TABLE {} {clauses}", identifier(&table.name.table));
    let mut apart = Vec::new();
    for Part { kind, name, sql, .. } in &difference.added {
        let name = identifier(name);
        match (kind, sql.split_once(' ').filter(|_| !sql.starts_with('('))) {
            (PartKind::TableComment, _) => clauses.push(format!("COMMENT {sql}")),
            (PartKind::Partitioning, _) => apart.push(alter(sql)),
            (PartKind::Check | PartKind::ForeignKey, _) => {
                clauses.push(format!("ADD CONSTRAINT {name} {sql}"))
            }
            (PartKind::Unique, _) => clauses.push(format!("ADD UNIQUE INDEX {name} {sql}")),
            // InnoDB makes only one full-text index at a time.
            (PartKind::Index, Some((purpose, parts))) => {
                apart.push(alter(&format!("ADD {purpose} INDEX {name} {parts}")))
            }
            (PartKind::Index, None) => clauses.push(format!("ADD INDEX {name} {sql}")),
            _ => {}
        }
    }
    let is_partitioning = |it: &&Part| it.kind == PartKind::Partitioning;
    let is_unpartitioned =
        difference.removed.iter().any(is_partitioning) && !is_added(PartKind::Partitioning, "");
    let first = is_unpartitioned.then(|| alter("REMOVE PARTITIONING"));
    first
        .into_iter()
        .chain((!clauses.is_empty()).then(|| alter(&clauses.join(",\n  "))))
        .chain(apart)
        .collect()
}
