//! How PostgreSQL spells the parts of a schema.

use afterimage_model::{Digits, Error, Result, TableName, Type};
use afterimage_schema::{ForeignKey, Function, Identity, Index, IndexPurpose, Syntax, TableSchema};
use afterimage_sql::schema::{
    ChosenType, ColumnPlace, Part, PartKind, SchemaDialect, TableWriter, Untranslatable,
    column_part, shortened, typed_columns,
};

use super::{alter, user_types};
use crate::target::dialect::Postgres;
use crate::wire::{identifier, literal, qualified};

/// What `bigint unsigned` is carried as.
const UNSIGNED_BIGINT: Type = Type::Decimal(Some(Digits { precision: 20, scale: 0 }));
/// The longest text that is sure to fit in an entry of a B-tree.
const INDEXED_CHARACTERS: u32 = 600;

pub(crate) struct PostgresSchema;

impl SchemaDialect for PostgresSchema {
    type Rows = Postgres;
    const SYNTAX: Syntax = Syntax::Postgres;
    const LONGEST_NAME: usize = 63;
    const PRELUDE: &[&str] = &["SET LOCAL enable_seqscan = on"];

    fn has_shared_names(kind: PartKind) -> bool {
        matches!(kind, PartKind::Index | PartKind::Unique)
    }

    fn constant(ty: Type, text: &str) -> String {
        match ty {
            Type::Boolean => text.to_owned(),
            Type::Binary => format!("'\\x{text}'::bytea"),
            _ if ty.is_number() && text.ends_with(|it: char| it.is_ascii_digit()) => {
                text.to_owned()
            }
            _ => literal(text),
        }
    }

    fn operand(column: &str, ty: Type) -> String {
        match ty {
            Type::Boolean => format!("CAST({} AS integer)", identifier(column)),
            _ => identifier(column),
        }
    }

    fn call(function: Function, arguments: &[String], result: Option<Type>) -> Option<String> {
        let (list, is_for_text) = (arguments.join(", "), matches!(result, Some(Type::Text(_))));
        let in_utc = |format| format!("to_char(now() AT TIME ZONE 'UTC', '{format}')");
        Some(match function {
            Function::Common(_) => return None,
            Function::CharacterLength => format!("char_length({list})"),
            Function::ByteLength => format!("octet_length({list})"),
            Function::Concatenation => {
                let texts =
                    Vec::from_iter(arguments.iter().map(|it| format!("CAST({it} AS text)")));
                format!("({})", texts.join(" || "))
            }
            // Text that is no JSON fails the cast, and so is refused too.
            Function::IsJson => format!("(({list}) IS NULL OR CAST({list} AS json) IS NOT NULL)"),
            // SQLite keeps its times as text.
            Function::Now if is_for_text => in_utc("YYYY-MM-DD HH24:MI:SS"),
            Function::Today if is_for_text => in_utc("YYYY-MM-DD"),
            Function::TimeOfDay if is_for_text => in_utc("HH24:MI:SS"),
            Function::Now => "CURRENT_TIMESTAMP".to_owned(),
            Function::Today => "CURRENT_DATE".to_owned(),
            Function::TimeOfDay => "LOCALTIME".to_owned(),
            Function::RandomUuid => "gen_random_uuid()".to_owned(),
        })
    }

    fn choose_type(&self, place: &ColumnPlace) -> ChosenType {
        let (column, ty) = (place.column, place.column.column.ty);
        // A `regclass` can hold only the name of something that the target has.
        let native =
            column.native_type.as_ref().filter(|it| place.is_native && !it.starts_with("reg"));
        let is_label = |label: &String| label.len() <= Self::LONGEST_NAME;
        if let Some(native) = native {
            let collation = column.native_collation.iter().map(|name| format!(" COLLATE {name}"));
            ChosenType {
                has_labels: true,
                ..ChosenType::new(native.clone() + &String::from_iter(collation), ty)
            }
        } else if ty == UNSIGNED_BIGINT && place.holds_identities {
            ChosenType::new("bigint", Type::BigInt)
        } else if place.is_joined || place.holds_identities {
            ChosenType::new(place.usual, ty)
        } else if column.is_boolean {
            ChosenType::new("boolean", Type::Boolean)
        } else if column.is_json {
            ChosenType::new("jsonb", Type::Json)
        } else if !column.labels.is_empty() && column.labels.iter().all(is_label) {
            let name = format!("{}_{}_enum", place.name.table, column.column.name);
            let name = qualified(&TableName::new(
                &place.name.schema,
                shortened(&name, Self::LONGEST_NAME),
            ));
            let prerequisites = user_types::enumeration(&name, &column.labels);
            ChosenType { sql: name, ty, prerequisites, has_labels: true }
        } else {
            ChosenType::new(place.usual, ty)
        }
    }

    fn has(kind: PartKind) -> bool {
        kind != PartKind::Partitioning
    }

    /// Only from version 18 can it be virtual, and then it can have no index.
    fn generation(&self, expression: &str, _is_stored: bool) -> String {
        format!("GENERATED ALWAYS AS ({expression}) STORED")
    }

    fn identity(table: &TableWriter<Self>, column: &str) -> Result<String, Untranslatable> {
        match table.type_of(column) {
            it if it.ty.is_integer() || it.sql.contains("int") => {
                Ok("GENERATED BY DEFAULT AS IDENTITY".to_owned())
            }
            it => Err(format!("a column of the type {} cannot have one", it.sql)),
        }
    }

    fn index(&self, table: &TableWriter<Self>, index: &Index) -> Result<String, Untranslatable> {
        match index.purpose {
            IndexPurpose::Lookup => {}
            IndexPurpose::FullText => {
                let texts =
                    index.columns.iter().map(|it| format!("coalesce({}, '')", identifier(it)));
                let text = Vec::from_iter(texts).join(" || ' ' || ");
                return Ok(format!("USING gin (to_tsvector('simple', {text}))"));
            }
            ref other => return Err(TableWriter::<Self>::no_index(other)),
        }
        let column = |name: &str, prefix: Option<u32>| {
            let fits = matches!(table.type_of(name).ty, Type::Text(Some(..=INDEXED_CHARACTERS)));
            match prefix.filter(|_| index.is_unique || !fits) {
                Some(length) => format!("substr({}, 1, {length})", identifier(name)),
                None => identifier(name),
            }
        };
        let parts = table.index_parts(index, column, |sql| Ok(format!("({sql})")))?;
        Ok(match &index.condition {
            Some(condition) => format!("{parts} WHERE {}", table.condition(condition)?),
            None if index.is_unique && index.is_constraint && index.is_plain() => {
                format!("UNIQUE {parts}")
            }
            None => parts,
        })
    }

    fn foreign_key_options(key: &ForeignKey, _is_native: bool) -> (String, Option<Untranslatable>) {
        let matching = if key.matches_fully { " MATCH FULL" } else { "" };
        ([matching, &key.actions(), key.timing()].concat(), None)
    }

    fn is_inline(kind: PartKind) -> bool {
        kind <= PartKind::Identity || kind == PartKind::Options
    }

    fn create_table(name: &TableName, parts: &[Part], key: Option<(&str, &[String])>) -> String {
        let columns = typed_columns(parts).map(|column| alter::column_definition(parts, column));
        let items = Vec::from_iter(columns.chain(key.map(|(clause, _)| clause.to_owned())));
        let options = column_part(parts, PartKind::Options, "").map(|it| format!(" {it}"));
        format!(
            "CREATE TABLE {} (\n  {}\n){}",
            qualified(name),
            items.join(",\n  "),
            options.unwrap_or_default()
        )
    }

    fn alter_table(&self, table: &TableSchema, from: &[Part], to: &[Part]) -> Result<Vec<String>> {
        alter::statements(table, from, to)
    }

    fn broken_by(error: &Error) -> &'static [PartKind] {
        match error.code() {
            Some("23502") => &[PartKind::NotNull],
            Some("23505" | "23P01") => &[PartKind::Unique],
            Some("23503") => &[PartKind::ForeignKey],
            Some("23514") => &[PartKind::Partition, PartKind::Check],
            // A value is too long for an index.
            Some("54000") => &[PartKind::Index, PartKind::Unique],
            _ => &[],
        }
    }

    fn spare_partitions(table: &TableSchema) -> Vec<Part> {
        let inner = table.partitions.iter().map(|it| (Some(&it.name), it.native.as_str()));
        let levels =
            table.native_partitioning.as_deref().map(|it| (None, it)).into_iter().chain(inner);
        let mut parts = Vec::new();
        for (parent, sql) in levels {
            let mut children = table.partitions.iter().filter(|it| it.parent.as_ref() == parent);
            let has_gaps = sql.contains("PARTITION BY RANGE") || sql.contains("PARTITION BY LIST");
            if has_gaps && !children.any(|it| it.native.starts_with("DEFAULT")) {
                let TableName { schema, table } = parent.unwrap_or(&table.name);
                let name = shortened(&format!("{table}_afterimage_rest"), Self::LONGEST_NAME);
                let spare = Part::new(
                    PartKind::Partition,
                    &qualified(&TableName::new(schema, name)),
                    "DEFAULT",
                );
                parts.push(Part { parent: parent.map(|it| (it.clone(), Vec::new())), ..spare });
            }
        }
        parts
    }

    fn restart(_table: &TableName, identity: &Identity, next: i128) -> Vec<String> {
        let set = |sequence: &String| {
            format!("SELECT pg_catalog.setval({}, {next}, false)", literal(sequence))
        };
        Vec::from_iter(identity.sequence.iter().map(set))
    }

    fn validate(table: &TableName, key: &ForeignKey) -> Option<String> {
        let (table, name) = (qualified(table), identifier(&key.name));
        (!key.is_validated).then(|| format!("ALTER TABLE {table} VALIDATE CONSTRAINT {name}"))
    }
}
