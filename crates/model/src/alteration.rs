//! A change to a table's definition, and whether a copy can follow it without a new load.

use std::sync::Arc;

use crate::{Column, Digits, Row, Table, Type};

/// An old and a new column are the same one if they have the same id or, where either has no id,
/// the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Alteration {
    pub old: Arc<Table>,
    pub new: Arc<Table>,
    /// What the rows already there hold in each added column, in the order of `new`'s columns.
    /// Its other cells are absent.
    pub filling: Row,
}

impl Alteration {
    /// The added columns, with their positions in `new`.
    pub fn added(&self) -> impl Iterator<Item = (usize, &Column)> {
        let columns = self.new.columns.iter().enumerate();
        columns.filter(|(_, column)| column.counterpart_in(&self.old).is_none())
    }

    pub fn dropped(&self) -> impl Iterator<Item = &Column> {
        self.old.columns.iter().filter(|column| column.counterpart_in(&self.new).is_none())
    }

    /// Each column that stays, as it was and as it is.
    pub fn kept(&self) -> impl Iterator<Item = (&Column, &Column)> {
        self.old.columns.iter().filter_map(|was| Some((was, was.counterpart_in(&self.new)?)))
    }

    /// Each column that stays under another name, as it was and as it is.
    pub fn renamed(&self) -> impl Iterator<Item = (&Column, &Column)> {
        self.kept().filter(|(was, is)| was.name != is.name)
    }

    /// The table once only its renames have been made.
    pub fn old_with_new_names(&self) -> Table {
        let mut table = Table { name: self.new.name.clone(), ..Table::clone(&self.old) };
        for column in &mut table.columns {
            if let Some(is) = column.counterpart_in(&self.new) {
                column.name.clone_from(&is.name);
            }
        }
        table
    }

    /// Why the rows already delivered may differ from the source's now, as far as the definitions
    /// tell. Without ids, only the source can tell a drop and an add from a rename.
    pub fn obstacle(&self) -> Option<String> {
        let mut replaced = self.dropped().chain(self.renamed().map(|(was, _)| was));
        if let Some(was) = replaced.find(|was| self.new.column(&was.name).is_some()) {
            return Some(format!("its column {} is replaced by another of that name", was.name));
        }
        self.obstacle_to_finding_rows().or_else(|| self.kept().find_map(new_type))
    }

    /// Why a later change may not find the row that was delivered.
    pub fn obstacle_to_finding_rows(&self) -> Option<String> {
        let key = self.old.key.iter().map(|&at| self.old.columns[at].counterpart_in(&self.new));
        if !key.map(|column| column.map(|it| &*it.name)).eq(self.new.key_names().map(Some)) {
            return Some("its key has changed".to_owned());
        }
        let finds_rows =
            |name: &str| self.new.key.is_empty() || self.new.key_names().any(|key| key == name);
        self.kept().filter(|(_, is)| finds_rows(&is.name)).find_map(|(was, is)| {
            let respelled =
                || format!("rows are found by its column {}, whose scale has changed", is.name);
            new_type((was, is)).or_else(|| was.ty.is_respelled_in(is.ty).then(respelled))
        })
    }
}

/// Describes a change of type that is no widening.
fn new_type((was, is): (&Column, &Column)) -> Option<String> {
    let (name, from, to) = (&is.name, was.type_name(), is.type_name());
    (!was.fits_in(is))
        .then(|| format!("the type of its column {name} has changed from {from} to {to}"))
}

impl Column {
    /// This column in another version of its table. A script can give two columns one id, by
    /// copying a column, so one that has the same name too is preferred.
    fn counterpart_in<'a>(&self, table: &'a Table) -> Option<&'a Column> {
        let has_same_id =
            |other: &Column| self.id.zip(other.id).map(|(ours, theirs)| ours == theirs);
        let namesake = table.column(&self.name).filter(|other| has_same_id(other) != Some(false));
        namesake.or_else(|| table.columns.iter().find(|other| has_same_id(other) == Some(true)))
    }

    fn type_name(&self) -> String {
        self.native_type.as_ref().map_or_else(|| self.ty.to_string(), |ty| ty.name.clone())
    }

    fn fits_in(&self, wider: &Column) -> bool {
        match (self.ty, wider.ty) {
            (Type::Other | Type::Json, _) => self.type_name() == wider.type_name(),
            (narrow, wide) => narrow.fits_in(wide),
        }
    }
}

impl Type {
    /// Whether every value of this type is also one of `wider`.
    pub fn fits_in(self, wider: Type) -> bool {
        match (self, wider) {
            _ if self == wider => true,
            (Type::SmallInt, Type::Integer | Type::BigInt) | (Type::Integer, Type::BigInt) => true,
            (_, Type::Decimal(None)) => self.digits().is_some(),
            (_, Type::Decimal(Some(wide))) => self.digits().is_some_and(|narrow| {
                let whole = |digits: Digits| i32::from(digits.precision) - i32::from(digits.scale);
                narrow.scale <= wide.scale && whole(narrow) <= whole(wide)
            }),
            (Type::Text(Some(narrow)), Type::Text(wide)) => wide.is_none_or(|wide| narrow <= wide),
            (Type::Time(narrow), Type::Time(wide))
            | (Type::Timestamp(narrow), Type::Timestamp(wide))
            | (Type::TimestampTz(narrow), Type::TimestampTz(wide)) => narrow <= wide,
            _ => false,
        }
    }

    /// `1.5` becomes `1.50` when its scale grows, and a target that keeps it as text would differ.
    fn is_respelled_in(self, wider: Type) -> bool {
        self.digits().zip(wider.digits()).is_some_and(|(narrow, wide)| narrow.scale != wide.scale)
    }

    fn digits(self) -> Option<Digits> {
        let whole = |precision| Some(Digits { precision, scale: 0 });
        match self {
            Type::SmallInt => whole(5),
            Type::Integer => whole(10),
            Type::BigInt => whole(19),
            Type::Decimal(digits) => digits,
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ColumnId, TableName};

    fn decimal(precision: u16, scale: u16) -> Type {
        Type::Decimal(Some(Digits { precision, scale }))
    }

    /// Each column is a name, and then its id if it has one: `a1`, `b`.
    fn altered(old: &[&str], new: &[&str]) -> Alteration {
        let column = |spec: &&str| Column {
            id: spec[1..].parse().ok().map(ColumnId),
            ..Column::new(&spec[..1], Type::Integer)
        };
        let [old, new] = [old, new].map(|specs| {
            let (name, columns) = (TableName::new("", "t"), specs.iter().map(column).collect());
            Arc::new(Table::new(name, columns, Vec::new(), Default::default()))
        });
        Alteration { old, new, filling: Row::default() }
    }

    #[test]
    fn columns_match_by_id_where_both_have_one_and_otherwise_by_name() {
        for (old, new, added, dropped) in [
            (["a1", "b2"], ["c3", "a1"], "c", "b"),
            (["a", "b"], ["c", "a"], "c", "b"),
            (["a1", "b2"], ["a", "c"], "c", "b"),
            (["a1", "b1"], ["b1", "a1"], "", ""),
        ] {
            let alteration = altered(&old, &new);
            assert_eq!(String::from_iter(alteration.added().map(|(_, it)| &*it.name)), added);
            assert_eq!(String::from_iter(alteration.dropped().map(|it| &*it.name)), dropped);
            assert_eq!(alteration.obstacle(), None, "{old:?} to {new:?}");
        }
    }

    #[test]
    fn a_rename_is_an_obstacle_only_if_another_column_takes_the_name() {
        for (new, obstacle) in [
            (["a1", "c2"], None),
            (["b1", "a2"], Some("its column a is replaced by another of that name")),
            (["a1", "b3"], Some("its column b is replaced by another of that name")),
        ] {
            assert_eq!(altered(&["a1", "b2"], &new).obstacle().as_deref(), obstacle);
        }
    }

    #[test]
    fn a_widening_fits_and_its_reverse_does_not() {
        for (narrow, wide) in [
            (Type::SmallInt, Type::BigInt),
            (Type::Integer, decimal(12, 2)),
            (decimal(5, 2), decimal(6, 3)),
            (decimal(5, 2), Type::Decimal(None)),
            (Type::Text(Some(5)), Type::Text(Some(6))),
            (Type::Text(Some(5)), Type::Text(None)),
            (Type::Timestamp(0), Type::Timestamp(6)),
        ] {
            assert!(narrow.fits_in(wide) && !wide.fits_in(narrow), "{narrow} and {wide}");
        }
        assert!(!decimal(5, 2).fits_in(decimal(5, 3)));
        assert!(!Type::Real.fits_in(Type::Double), "0.1 would become 0.10000000149011612");
    }
}
