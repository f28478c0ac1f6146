//! The keys that CONNX gives the tables of an Adabas file.
//!
//! Each table starts with the record's number, the ISN. A multiple-value field or a periodic group is
//! a child table, whose key adds the occurrence's position, and a second position for one within
//! another. Criteria on the ISN alone then match all of a record's rows, so they are not the key.

const POSITIONS: [&str; 2] = ["CNXARRAYCOLUMN", "CNXARRAYCOLUMN_2"];

/// CONNX names the column `ISN_<database>_<file>`.
pub fn is_isn(column: &str) -> bool {
    column.split('_').next().is_some_and(|start| start.eq_ignore_ascii_case("ISN"))
}

pub fn is_position(column: &str) -> bool {
    POSITIONS.iter().any(|position| position.eq_ignore_ascii_case(column))
}

/// The key of a table with these columns, if it is a child table.
pub fn child_key<'a>(columns: impl Iterator<Item = &'a str> + Clone) -> Option<Vec<String>> {
    let named = |name: &str| columns.clone().find(|column| column.eq_ignore_ascii_case(name));
    let outer = named(POSITIONS[0])?;
    let isn = columns.clone().find(|column| is_isn(column))?;
    Some([isn, outer].into_iter().chain(named(POSITIONS[1])).map(str::to_owned).collect())
}
