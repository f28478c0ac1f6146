//! How MySQL and MariaDB spell the parts of a schema.

use std::collections::HashSet;
use std::sync::Arc;

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_schema::{
    ColumnSchema, ForeignKey, Function, Identity, Index, IndexKey, IndexPurpose, Syntax,
    TableSchema,
};
use afterimage_sql::schema::{
    ChosenType, ColumnPlace, Part, PartKind, SchemaDialect, TableWriter, Untranslatable,
    column_part, typed_columns,
};

use super::alter;
use crate::connection::{Connection, Flavor};
use crate::quote::{identifier, literal};
use crate::target::dialect::MySql;

/// The characters that all of an index's columns can have together.
const INDEXED_CHARACTERS: u32 = 768;
/// How much of a long value an index holds, so that four of them fit in one.
const PREFIX: u32 = 191;

/// The default is for a server that is not known, and spells only what both products take.
#[derive(Clone, Default)]
pub(crate) struct MySqlSchema {
    flavor: Option<Flavor>,
    collations: Arc<HashSet<String>>,
}

impl MySqlSchema {
    pub fn of(connection: &mut Connection) -> Result<Self> {
        let collations =
            connection.rows("SHOW COLLATION")?.iter().map(|row| row.text(0).to_owned()).collect();
        Ok(Self { flavor: Some(connection.flavor), collations: Arc::new(collations) })
    }

    /// Each product has collations that the other lacks.
    fn collation(&self, name: &str) -> String {
        let (charset, rest) = name.split_once('_').unwrap_or((name, ""));
        let is_listed_alone = rest.starts_with("uca1400") && self.collations.contains(rest);
        match self.collations.is_empty() || self.collations.contains(name) || is_listed_alone {
            true => name.to_owned(),
            false if name.ends_with("_ci") => format!("{charset}_general_ci"),
            false => format!("{charset}_bin"),
        }
    }

    fn native_type(&self, column: &ColumnSchema) -> Option<String> {
        let collation =
            column.native_collation.iter().map(|name| format!(" COLLATE {}", self.collation(name)));
        Some(column.native_type.clone()? + &String::from_iter(collation))
    }
}

fn is_long(ty: &str) -> bool {
    ty.starts_with("longtext") || ty.starts_with("longblob")
}

impl SchemaDialect for MySqlSchema {
    type Rows = MySql;
    const SYNTAX: Syntax = Syntax::MySql;
    const LONGEST_NAME: usize = 64;

    fn has_shared_names(kind: PartKind) -> bool {
        matches!(kind, PartKind::ForeignKey | PartKind::Check)
    }

    fn literal(text: &str) -> String {
        literal(text)
    }

    fn constant(ty: Type, text: &str) -> String {
        match ty {
            Type::Boolean => u8::from(text == "true").to_string(),
            Type::Binary => format!("X'{text}'"),
            Type::TimestampTz(_) => literal(text.trim_end_matches("+00")),
            _ if ty.is_number() && text.ends_with(|it: char| it.is_ascii_digit()) => {
                text.to_owned()
            }
            _ => literal(text),
        }
    }

    fn call(function: Function, arguments: &[String], result: Option<Type>) -> Option<String> {
        let list = arguments.join(", ");
        Some(match (function, result) {
            (Function::Common(_), _) => return None,
            (Function::CharacterLength, _) => format!("char_length({list})"),
            (Function::ByteLength, _) => format!("octet_length({list})"),
            (Function::Concatenation, _) => format!("concat({list})"),
            (Function::IsJson, _) => format!("json_valid({list})"),
            (Function::Now, Some(Type::Timestamp(digits))) => {
                format!("CURRENT_TIMESTAMP({})", digits.min(6))
            }
            // Such a column is a `datetime` in UTC, and SQLite's text is in UTC too.
            (Function::Now, Some(Type::TimestampTz(digits))) => {
                format!("utc_timestamp({})", digits.min(6))
            }
            (Function::Now, Some(Type::Text(_))) => "utc_timestamp()".to_owned(),
            (Function::Now, Some(Type::Date)) | (Function::Today, _) => "curdate()".to_owned(),
            (Function::Now, _) => "now()".to_owned(),
            (Function::TimeOfDay, _) => "curtime()".to_owned(),
            (Function::RandomUuid, _) => "uuid()".to_owned(),
        })
    }

    fn choose_type(&self, place: &ColumnPlace) -> ChosenType {
        let (column, ty) = (place.column, place.column.column.ty);
        let name = &column.column.name;
        let is_part = |index: &Index| {
            index.parts.iter().any(|it| matches!(&it.key, IndexKey::Column(it) if it == name))
        };
        let is_indexed = place.is_joined || place.table.indexes.iter().any(is_part);
        let is_label = |label: &String| !label.ends_with(' ') && label.chars().count() <= 255;
        if let Some(native) = self.native_type(column).filter(|_| place.is_native) {
            return ChosenType { has_labels: true, ..ChosenType::new(native, ty) };
        } else if !column.labels.is_empty() && column.labels.iter().all(is_label) {
            let labels = Vec::from_iter(column.labels.iter().map(|label| literal(label)));
            return ChosenType {
                has_labels: true,
                ..ChosenType::new(format!("enum({})", labels.join(", ")), ty)
            };
        }
        let sql = match (ty, place.parent_type) {
            // The two ends of a foreign key must be alike, and an index cannot hold a `longtext`.
            (_, Some(parent))
                if is_long(place.usual) || (ty.is_integer() && parent.contains("int")) =>
            {
                parent.to_owned()
            }
            (Type::Text(Some(length @ ..=INDEXED_CHARACTERS)), _) if is_indexed => {
                format!("varchar({length})")
            }
            (Type::Text(_), _) if place.is_joined && is_long(place.usual) => {
                format!("varchar({INDEXED_CHARACTERS})")
            }
            _ => place.usual.to_owned(),
        };
        ChosenType::new(sql, ty)
    }

    fn has(kind: PartKind) -> bool {
        !matches!(kind, PartKind::Sequence | PartKind::Options | PartKind::Partition)
    }

    /// MySQL takes a default for a long column, or any other than a constant, only as an expression.
    fn default(value: String, column: &ChosenType) -> String {
        let is_constant = value.starts_with('\'') || value.parse::<f64>().is_ok();
        match (is_constant && !is_long(&column.sql)) || value.starts_with("CURRENT_TIMESTAMP") {
            true => value,
            false => format!("({value})"),
        }
    }

    fn identity(table: &TableWriter<Self>, column: &str) -> Result<String, Untranslatable> {
        let mut identities =
            table.table.columns.iter().filter(|it| it.identity.is_some()).map(|it| &it.column.name);
        let keyed = identities.clone().find(|it| table.table.key().contains(it));
        match keyed.or_else(|| identities.next()).is_some_and(|it| it == column) {
            true => Ok("AUTO_INCREMENT".to_owned()),
            false => Err("a table can have only one AUTO_INCREMENT".to_owned()),
        }
    }

    fn index(&self, table: &TableWriter<Self>, index: &Index) -> Result<String, Untranslatable> {
        let kind = match &index.purpose {
            IndexPurpose::Lookup => "",
            IndexPurpose::FullText => "FULLTEXT ",
            other => return Err(TableWriter::<Self>::no_index(other)),
        };
        // One that is not unique serves as well with all of the rows in it.
        if index.is_unique && index.condition.is_some() {
            return Err("MySQL has no unique index on only some rows".to_owned());
        }
        let column = |name: &str, prefix: Option<u32>| {
            let (is_too_long, name) =
                (kind.is_empty() && is_long(&table.type_of(name).sql), identifier(name));
            match prefix {
                Some(length) => format!("{name}({length})"),
                None if is_too_long && !index.is_unique => format!("{name}({PREFIX})"),
                // MariaDB makes such a hash by itself.
                None if is_too_long && self.flavor == Some(Flavor::MySql) => {
                    format!("(unhex(sha2({name}, 256)))")
                }
                None => name,
            }
        };
        let expression = |sql| match self.flavor {
            Some(Flavor::MySql) => Ok(format!("({sql})")),
            _ => Err("MariaDB has no index on an expression".to_owned()),
        };
        Ok(format!("{kind}{}", table.index_parts(index, column, expression)?))
    }

    fn foreign_key_options(key: &ForeignKey, _is_native: bool) -> (String, Option<Untranslatable>) {
        let is_known =
            |action: &&String| ["", "CASCADE", "RESTRICT", "SET NULL"].contains(&action.as_str());
        let [on_delete, on_update] =
            [&key.on_delete, &key.on_update].map(|it| Some(it).filter(is_known).cloned());
        let lacks = [
            (on_delete.is_none(), format!("ON DELETE {}", key.on_delete)),
            (on_update.is_none(), format!("ON UPDATE {}", key.on_update)),
            (key.matches_fully, "MATCH FULL".to_owned()),
            (key.is_deferrable, "DEFERRABLE".to_owned()),
        ];
        let lacks = Vec::from_iter(
            lacks.into_iter().filter_map(|(is_lacking, clause)| is_lacking.then_some(clause)),
        );
        let (on_delete, on_update) = (on_delete.unwrap_or_default(), on_update.unwrap_or_default());
        let options = ForeignKey { on_delete, on_update, ..key.clone() }.actions();
        (options, (!lacks.is_empty()).then(|| format!("MySQL has no {}", lacks.join(" or "))))
    }

    fn is_inline(kind: PartKind) -> bool {
        kind.is_of_column()
    }

    fn create_table(name: &TableName, parts: &[Part], key: Option<(&str, &[String])>) -> String {
        let definition = |column| {
            alter::column_definition(
                parts,
                column,
                column_part(parts, PartKind::Type, column).unwrap_or_default(),
            )
        };
        let mut items = Vec::from_iter(typed_columns(parts).map(definition));
        items.extend(key.map(|(clause, _)| clause.to_owned()));
        format!("CREATE TABLE {} (\n  {}\n)", identifier(&name.table), items.join(",\n  "))
    }

    fn alter_table(&self, table: &TableSchema, from: &[Part], to: &[Part]) -> Result<Vec<String>> {
        Ok(alter::statements(table, from, to, |column| self.native_type(column)))
    }

    fn broken_by(error: &Error) -> &'static [PartKind] {
        match error.code() {
            Some("1048" | "1364") => &[PartKind::NotNull],
            Some("1062") => &[PartKind::Unique],
            Some("3819" | "4025") => &[PartKind::Check],
            Some("1526") => &[PartKind::Partitioning],
            _ => &[],
        }
    }

    fn restart(table: &TableName, _identity: &Identity, next: i128) -> Vec<String> {
        vec![format!("ALTER TABLE {} AUTO_INCREMENT = {next}", identifier(&table.table))]
    }
}
