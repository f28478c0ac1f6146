//! The enums and composite types that a table's values are made of. Renaming a label, or adding an
//! attribute, changes how every stored value prints, and touches no row.

use std::collections::BTreeMap;

use afterimage_capture::Doubt;
use afterimage_model::Result;
use serde::{Deserialize, Serialize};

use super::catalog::oid_list;
use super::catalog_snapshot::{CatalogSnapshot, Xid};
use super::state::PostgresTable;
use crate::types::TYPES_WITHIN;
use crate::wire::Connection;

/// All that decides how the values of one column's type print.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct UserType {
    /// Whether a value is one label and nothing else.
    pub is_enum: bool,
    /// Labels by their OIDs, and attributes by their types and numbers. A label comes with the
    /// transaction that last named it, since it may have been renamed and renamed back.
    members: BTreeMap<String, (String, Xid)>,
}

impl UserType {
    /// Types that have no members are left out.
    pub fn of_all(sql: &mut Connection, oids: &[u32]) -> Result<BTreeMap<u32, Self>> {
        let mut types = BTreeMap::<u32, Self>::new();
        if oids.is_empty() {
            return Ok(types);
        }
        for row in sql.execute(&format!(
            "WITH root (oid) AS (SELECT unnest({})),
             within AS ({TYPES_WITHIN} SELECT * FROM part)
             SELECT root, is_whole, e.oid::text, enumlabel::text, e.xmin
             FROM within JOIN pg_enum e ON enumtypid = within.oid
             UNION ALL
             SELECT root, false, attrelid || '.' || attnum, atttypid::text, '0'::xid
             FROM within JOIN pg_type t USING (oid) JOIN pg_attribute ON attrelid = typrelid AND attnum > 0",
            oid_list(oids.iter().copied())
        ))? {
            let ty = types.entry(row.get(0)?).or_default();
            ty.is_enum = row.is_true(1);
            ty.members.insert(row.text(2).to_owned(), (row.text(3).to_owned(), row.get(4)?));
        }
        Ok(types)
    }

    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.members.values().map(|(label, _)| label.as_str())
    }
}

/// Whether the values that were sent may print otherwise `now`.
pub(super) fn examine(table: &PostgresTable, now: &CatalogSnapshot) -> Option<Doubt> {
    let (seen, types) = (table.seen.user_types.as_ref()?, now.user_types.as_ref()?);
    let doubts = now.attributes.iter().filter_map(|column| {
        let (oid, nothing) = (column.ty.0, UserType::default());
        let (was, is) = (seen.get(&oid).unwrap_or(&nothing), types.get(&oid)?);
        let is_key = table.key.iter().any(|name| table.number_of(name) == Some(column.number));
        let cause = format!("the type of its column {} has been altered", column.name);
        let doubt = if is_key { Doubt::rows(cause) } else { Doubt::values(cause) };
        let mut sent = table.new_labels.iter().filter(|(ty, _)| *ty == oid);
        if was.members.iter().any(|(id, member)| is.members.get(id) != Some(member))
            || (is.is_enum && sent.any(|(_, sent)| is.labels().all(|label| label != sent)))
        {
            return Some((is_key, doubt));
        }
        // The labels in an array or a composite are not noted as they are sent, and a new one may
        // have been renamed since.
        (!is.is_enum && was.members.len() != is.members.len()).then(|| (is_key, doubt.remote()))
    });
    doubts.max_by_key(|(is_key, _)| *is_key).map(|(_, doubt)| doubt)
}
