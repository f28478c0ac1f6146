//! How SQLite spells the parts of a schema. It can add only an index to a table that exists, so for
//! anything else the table is made again.

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_schema::{
    ColumnSchema, ForeignKey, Function, Identity, Index, IndexPurpose, Syntax, TableSchema,
};
use afterimage_sql::Dialect;
use afterimage_sql::schema::{
    ChosenType, ColumnPlace, Difference, Part, PartKind, SchemaDialect, TableWriter, UNKNOWN_TYPE,
    Untranslatable, column_part, typed_columns,
};

use crate::dialect::Sqlite;
use crate::{rebuild, values};

pub(super) const AUTOINCREMENT: &str = "AUTOINCREMENT";

pub(crate) struct SqliteSchema;

fn is_index(kind: PartKind) -> bool {
    matches!(kind, PartKind::Index | PartKind::Unique)
}

fn native_type(column: &ColumnSchema) -> String {
    let collation =
        column.native_collation.iter().map(|name| format!(" COLLATE {}", Sqlite::quote(name)));
    column.native_type.clone().unwrap_or_default() + &String::from_iter(collation)
}

/// The parts of a column as it stands, for one that the pipeline has no record of.
fn own_parts(column: &ColumnSchema) -> Vec<Part> {
    let part = |kind, sql: &str| Part::new(kind, &column.column.name, sql);
    let mut parts = vec![part(PartKind::Type, &native_type(column))];
    parts.extend((!column.column.nullable).then(|| part(PartKind::NotNull, "")));
    parts.extend(column.default.iter().map(|it| part(PartKind::Default, &it.text)));
    let generation = column
        .generation
        .iter()
        .map(|it| SqliteSchema.generation(&it.expression.text, it.is_stored));
    parts.extend(generation.map(|sql| part(PartKind::Generation, &sql)));
    parts
}

impl SchemaDialect for SqliteSchema {
    type Rows = Sqlite;
    const SYNTAX: Syntax = Syntax::Sqlite;
    const LONGEST_NAME: usize = usize::MAX;
    const REMAKES_TABLES: bool = true;

    fn has_shared_names(kind: PartKind) -> bool {
        is_index(kind)
    }

    fn constant(ty: Type, text: &str) -> String {
        match values::natural_type(ty) {
            _ if ty == Type::Boolean => u8::from(text == "true").to_string(),
            Type::Binary => format!("X'{text}'"),
            Type::BigInt | Type::Double | Type::Mixed(_)
                if text.parse::<f64>().is_ok_and(f64::is_finite) =>
            {
                text.to_owned()
            }
            _ => Self::literal(text),
        }
    }

    /// A decimal is kept as text, and would be compared as text.
    fn operand(column: &str, ty: Type) -> String {
        match (ty, values::natural_type(ty)) {
            (Type::Decimal(_), Type::Text(_)) => format!("CAST({} AS REAL)", Sqlite::quote(column)),
            _ => Sqlite::quote(column),
        }
    }

    fn like(text: &str, pattern: &str) -> String {
        let piece = |character| match character {
            '%' => "*".to_owned(),
            '_' => "?".to_owned(),
            '*' | '?' | '[' => format!("[{character}]"),
            _ => character.to_string(),
        };
        format!("({text} GLOB {})", Self::literal(&String::from_iter(pattern.chars().map(piece))))
    }

    fn call(function: Function, arguments: &[String], result: Option<Type>) -> Option<String> {
        let list = arguments.join(", ");
        Some(match (function, result) {
            (Function::Common(_) | Function::RandomUuid, _) => return None,
            (Function::CharacterLength, _) => format!("length({list})"),
            (Function::ByteLength, _) => format!("length(CAST({list} AS BLOB))"),
            (Function::Concatenation, _) => format!("({})", arguments.join(" || ")),
            (Function::IsJson, _) => format!("(({list}) IS NULL OR json_valid({list}))"),
            (Function::Now, Some(Type::TimestampTz(_))) => {
                "(CURRENT_TIMESTAMP || '+00')".to_owned()
            }
            (Function::Now, Some(Type::Date)) | (Function::Today, _) => "CURRENT_DATE".to_owned(),
            (Function::Now, _) => "CURRENT_TIMESTAMP".to_owned(),
            (Function::TimeOfDay, _) => "CURRENT_TIME".to_owned(),
        })
    }

    fn choose_type(&self, place: &ColumnPlace) -> ChosenType {
        match place.column.column.ty {
            ty if place.is_native => ChosenType::new(native_type(place.column), ty),
            Type::Decimal(_) if place.holds_identities => ChosenType::new("INTEGER", Type::BigInt),
            ty => ChosenType::new(place.usual, ty),
        }
    }

    fn has(kind: PartKind) -> bool {
        kind <= PartKind::Identity || kind >= PartKind::Check || kind == PartKind::Options
    }

    fn default(value: String, _column: &ChosenType) -> String {
        if value.ends_with(')') || value.starts_with("CASE") { format!("({value})") } else { value }
    }

    fn identity(table: &TableWriter<Self>, column: &str) -> Result<String, Untranslatable> {
        match table.table.key() == [column] && table.type_of(column).sql == "INTEGER" {
            true => Ok(AUTOINCREMENT.to_owned()),
            false => Err("SQLite numbers only a key that is one integer".to_owned()),
        }
    }

    fn index(&self, table: &TableWriter<Self>, index: &Index) -> Result<String, Untranslatable> {
        if index.purpose != IndexPurpose::Lookup {
            return Err(TableWriter::<Self>::no_index(&index.purpose));
        }
        let column = |name: &str, prefix: Option<u32>| match prefix.filter(|_| index.is_unique) {
            Some(length) => format!("substr({}, 1, {length})", Sqlite::quote(name)),
            None => Sqlite::quote(name),
        };
        let parts = table.index_parts(index, column, Ok)?;
        match &index.condition {
            Some(condition) => Ok(format!("{parts} WHERE {}", table.condition(condition)?)),
            None => Ok(parts),
        }
    }

    fn foreign_key_options(key: &ForeignKey, _is_native: bool) -> (String, Option<Untranslatable>) {
        // PostgreSQL can name the columns that it sets.
        if key.on_delete.ends_with(')') {
            let options =
                ForeignKey { on_delete: String::new(), ..key.clone() }.actions() + key.timing();
            return (options, Some(format!("SQLite has no ON DELETE {}", key.on_delete)));
        }
        (
            key.actions() + key.timing(),
            key.matches_fully.then(|| "SQLite has no MATCH FULL".to_owned()),
        )
    }

    fn is_inline(kind: PartKind) -> bool {
        !is_index(kind)
    }

    fn create_table(name: &TableName, parts: &[Part], key: Option<(&str, &[String])>) -> String {
        let clauses = [
            (PartKind::Type, ""),
            (PartKind::NotNull, "NOT NULL"),
            (PartKind::Default, "DEFAULT "),
            (PartKind::Generation, ""),
        ];
        let definition = |column: &str| {
            let clause =
                |(kind, word)| Some(format!(" {word}{}", column_part(parts, kind, column)?));
            Sqlite::quote(column) + &String::from_iter(clauses.into_iter().filter_map(clause))
        };
        let mut items = Vec::from_iter(typed_columns(parts).map(definition));
        items.extend(key.map(|(clause, columns)| match columns {
            [column] if column_part(parts, PartKind::Identity, column) == Some(AUTOINCREMENT) => {
                format!("PRIMARY KEY ({} {AUTOINCREMENT})", Sqlite::quote(column))
            }
            _ => clause.to_owned(),
        }));
        let constraints =
            parts.iter().filter(|it| matches!(it.kind, PartKind::Check | PartKind::ForeignKey));
        items.extend(
            constraints.map(|it| format!("CONSTRAINT {} {}", Sqlite::quote(&it.name), it.sql)),
        );
        let options = column_part(parts, PartKind::Options, "").map(|it| format!(" {it}"));
        format!(
            "CREATE TABLE {} (\n  {}\n){}",
            Sqlite::qualified(name),
            items.join(",\n  "),
            options.unwrap_or_default()
        )
    }

    fn alter_table(&self, table: &TableSchema, from: &[Part], to: &[Part]) -> Result<Vec<String>> {
        let (difference, relation) =
            (Difference::between(from, to), Sqlite::qualified(&table.name));
        let dropped = Vec::from_iter(
            difference.removed.iter().filter(|it| is_index(it.kind)).map(|it| &it.name),
        );
        let mut statements = Vec::from_iter(
            dropped.iter().map(|it| format!("DROP INDEX IF EXISTS {}", Sqlite::quote(it))),
        );
        if !difference.all().all(|it| is_index(it.kind)) {
            let mut parts = Vec::new();
            for column in table.columns.iter().filter(|it| !difference.drops(&it.column.name)) {
                let name = &column.column.name;
                let own = Vec::from_iter(
                    to.iter().filter(|it| it.kind.is_of_column() && it.name == *name).cloned(),
                );
                match column_part(to, PartKind::Type, name) {
                    None => parts.extend(own_parts(column)),
                    Some(_) => parts.extend(own.into_iter().map(|it| match &*it.sql {
                        UNKNOWN_TYPE if it.kind == PartKind::Type => {
                            Part { sql: native_type(column), ..it }
                        }
                        _ => it,
                    })),
                }
            }
            parts.extend(
                to.iter()
                    .filter(|it| !it.kind.is_of_column() || table.column(&it.name).is_none())
                    .cloned(),
            );
            let is_written = |it: &&str| {
                table.column(it).is_some()
                    && column_part(&parts, PartKind::Generation, it).is_none()
            };
            let written = Vec::from_iter(typed_columns(&parts).filter(is_written));
            let key = Vec::from_iter(table.key().iter().map(|it| Sqlite::quote(it)));
            let clause = format!("PRIMARY KEY ({})", key.join(", "));
            let create = Self::create_table(
                &table.name,
                &parts,
                (!key.is_empty()).then_some((&clause, table.key())),
            );
            statements.extend(rebuild::remaking(&relation, create, &written));
            statements.extend(
                table
                    .attachments
                    .iter()
                    .filter(|(name, _)| !dropped.contains(&name))
                    .map(|(_, sql)| sql.clone()),
            );
        }
        statements.extend(difference.added.iter().filter(|it| is_index(it.kind)).map(|it| {
            let unique = if it.kind == PartKind::Unique { "UNIQUE " } else { "" };
            format!("CREATE {unique}INDEX {} ON {relation} {}", Sqlite::quote(&it.name), it.sql)
        }));
        Ok(statements)
    }

    /// The codes are the extended ones for constraints.
    fn broken_by(error: &Error) -> &'static [PartKind] {
        match error.code() {
            Some("1299") => &[PartKind::NotNull],
            Some("2067") => &[PartKind::Unique],
            Some("275") => &[PartKind::Check],
            _ => &[],
        }
    }

    /// Without `AUTOINCREMENT` there is no counter, and a row gets the number after the highest.
    fn restart(table: &TableName, identity: &Identity, next: i128) -> Vec<String> {
        let name = Self::literal(&table.table);
        let statements = [
            format!("DELETE FROM sqlite_sequence WHERE name = {name}"),
            format!("INSERT INTO sqlite_sequence VALUES ({name}, {})", next - 1),
        ];
        Vec::from_iter(
            statements.into_iter().filter(|_| identity.native.as_deref() == Some(AUTOINCREMENT)),
        )
    }
}
