//! The statements that make and remove the parts of a table that exists.

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_schema::TableSchema;
use afterimage_sql::schema::{Difference, Part, PartKind, SchemaDialect, column_part, shortened};

use super::PostgresSchema;
use crate::wire::{identifier, literal, qualified};

pub(super) fn column_definition(parts: &[Part], column: &str) -> String {
    let clauses = [
        (PartKind::Type, ""),
        (PartKind::Generation, ""),
        (PartKind::NotNull, "NOT NULL"),
        (PartKind::Default, "DEFAULT "),
        (PartKind::Identity, ""),
    ];
    let clause = |(kind, word)| Some(format!(" {word}{}", column_part(parts, kind, column)?));
    identifier(column) + &String::from_iter(clauses.into_iter().filter_map(clause))
}

pub(super) fn statements(table: &TableSchema, from: &[Part], to: &[Part]) -> Result<Vec<String>> {
    let difference = Difference::between(from, to);
    if difference.added.iter().any(|it| it.kind == PartKind::Options) {
        return Err(Error::new("a table can be partitioned only as it is made"));
    }
    let alterer = Alterer { table, relation: qualified(&table.name), to };
    // A column cannot become a generated one, so it is made again.
    let is_generated = |it: &&&Part| it.kind == PartKind::Generation;
    let remade =
        Vec::from_iter(difference.added.iter().filter(is_generated).map(|it| it.name.as_str()));
    let is_with_column = |part: &&&Part| {
        part.kind <= PartKind::Identity
            && (remade.contains(&&*part.name) || difference.drops(&part.name))
    };
    let mut statements = Vec::new();
    for part in difference.removed.iter().filter(|it| !is_with_column(it)) {
        statements.extend(alterer.removal(part));
    }
    for column in
        difference.columns().into_iter().filter(|it| remade.contains(it) || difference.drops(it))
    {
        statements.push(alterer.alter(format!("DROP COLUMN IF EXISTS {}", identifier(column))));
    }
    statements.extend(
        remade.iter().map(|it| alterer.alter(format!("ADD COLUMN {}", column_definition(to, it)))),
    );
    for part in difference.added.iter().filter(|it| !is_with_column(it)) {
        statements.extend(alterer.addition(part));
    }
    statements.extend(alterer.emptying_of_partitions(&difference));
    Ok(statements)
}

struct Alterer<'a> {
    table: &'a TableSchema,
    relation: String,
    to: &'a [Part],
}

fn is_constraint(part: &Part) -> bool {
    matches!(part.kind, PartKind::Check | PartKind::ForeignKey)
        || part.sql.starts_with("UNIQUE")
        || part.sql.starts_with("EXCLUDE")
}

impl Alterer<'_> {
    fn alter(&self, action: String) -> String {
        format!("ALTER TABLE {} {action}", self.relation)
    }

    fn alter_column(&self, column: &str, action: &str) -> String {
        self.alter(format!("ALTER COLUMN {} {action}", identifier(column)))
    }

    fn in_schema(&self, name: &str) -> String {
        qualified(&TableName::new(&self.table.name.schema, name))
    }

    fn comment(&self, part: &Part, text: &str) -> String {
        match part.kind {
            PartKind::Comment => {
                format!("COMMENT ON COLUMN {}.{} IS {text}", self.relation, identifier(&part.name))
            }
            _ => format!("COMMENT ON TABLE {} IS {text}", self.relation),
        }
    }

    fn parent_of(&self, partition: &Part) -> String {
        partition.parent.as_ref().map_or_else(|| self.relation.clone(), |(name, _)| qualified(name))
    }

    fn removal(&self, part: &Part) -> Vec<String> {
        let (name, column) =
            (identifier(&part.name), |action| self.alter_column(&part.name, action));
        vec![match part.kind {
            PartKind::Type | PartKind::Sequence | PartKind::Options | PartKind::Partitioning => {
                return Vec::new();
            }
            PartKind::Generation => column("DROP EXPRESSION"),
            PartKind::NotNull => column("DROP NOT NULL"),
            PartKind::Default => column("DROP DEFAULT"),
            PartKind::Identity => column("DROP IDENTITY"),
            PartKind::OnUpdate => {
                format!(
                    "DROP TRIGGER IF EXISTS {} ON {}",
                    identifier(&trigger_name(&part.name)),
                    self.relation
                )
            }
            PartKind::Comment | PartKind::TableComment => self.comment(part, "NULL"),
            // It is put aside, so that its name and its range are free.
            PartKind::Partition => {
                let detach =
                    format!("ALTER TABLE {} DETACH PARTITION {}", self.parent_of(part), part.name);
                return vec![
                    detach,
                    format!(
                        "ALTER TABLE {} RENAME TO {}",
                        part.name,
                        identifier(&self.aside(part).table)
                    ),
                ];
            }
            _ if is_constraint(part) => self.alter(format!("DROP CONSTRAINT IF EXISTS {name}")),
            _ => format!("DROP INDEX IF EXISTS {}", self.in_schema(&part.name)),
        }]
    }

    fn addition(&self, part: &Part) -> Vec<String> {
        let (Part { name, sql, .. }, relation) = (part, &self.relation);
        let column = |action: String| self.alter_column(name, &action);
        vec![match part.kind {
            PartKind::Generation | PartKind::Options | PartKind::Partitioning => return Vec::new(),
            PartKind::Type => return self.retyping(name, sql),
            PartKind::NotNull => column("SET NOT NULL".to_owned()),
            PartKind::Default => column(format!("SET DEFAULT {sql}")),
            PartKind::Identity => column(format!("ADD {sql}")),
            PartKind::Sequence => {
                format!("ALTER SEQUENCE {sql} OWNED BY {relation}.{}", identifier(name))
            }
            PartKind::OnUpdate => return self.trigger(name, sql),
            PartKind::Comment | PartKind::TableComment => self.comment(part, sql),
            PartKind::Partition => {
                format!("CREATE TABLE {name} PARTITION OF {} {sql}", self.parent_of(part))
            }
            // The rows may be in the middle of catching up, so `cutover` validates it.
            PartKind::ForeignKey if !self.is_partitioned() => {
                self.alter(format!("ADD CONSTRAINT {} {sql} NOT VALID", identifier(name)))
            }
            _ if is_constraint(part) => {
                self.alter(format!("ADD CONSTRAINT {} {sql}", identifier(name)))
            }
            PartKind::Unique => {
                format!("CREATE UNIQUE INDEX {} ON {relation} {sql}", identifier(name))
            }
            _ => format!("CREATE INDEX {} ON {relation} {sql}", identifier(name)),
        }]
    }

    fn is_partitioned(&self) -> bool {
        self.to.iter().any(|it| it.kind == PartKind::Options)
    }

    /// Any type can be read from text, but that rewrites the table. So it is done only where it must be.
    fn retyping(&self, name: &str, ty: &str) -> Vec<String> {
        let family = |ty: &str| {
            let ty =
                ty.replace("varchar", "text").replace("character varying", "text").replace('"', "");
            ty.split(['(', ' '])
                .next()
                .unwrap_or_default()
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let (current, column) = (self.table.column(name), identifier(name));
        let using = match (
            current.and_then(|it| it.native_type.as_deref()),
            current.map(|it| it.column.ty),
        ) {
            (Some(old), _) if family(old) == family(ty) => String::new(),
            (_, Some(Type::Boolean)) => {
                format!(" USING CAST(CAST({column} AS integer) AS text)::{}", uncollated(ty))
            }
            // An explicit cast would cut a value that is too long.
            _ if ["text", "char", "character"].contains(&&*family(ty)) => String::new(),
            _ => format!(" USING CAST({column} AS text)::{}", uncollated(ty)),
        };
        let mut actions = vec![format!("TYPE {ty}{using}")];
        if let Some(default) = column_part(self.to, PartKind::Default, name) {
            actions.insert(0, "DROP DEFAULT".to_owned());
            actions.push(format!("SET DEFAULT {default}"));
        }
        Vec::from_iter(actions.iter().map(|action| self.alter_column(name, action)))
    }

    /// As in MySQL, it acts if the row changes and the column does not.
    fn trigger(&self, column: &str, value: &str) -> Vec<String> {
        let (name, column, relation) = (trigger_name(column), identifier(column), &self.relation);
        // A generated column has no value yet in the new row.
        let body = literal(&format!(
            "DECLARE generated text[] := ARRAY(SELECT attname FROM pg_catalog.pg_attribute \
             WHERE attrelid = TG_RELID AND attgenerated <> ''); BEGIN \
             IF NEW *<> OLD AND (generated = '{{}}' OR to_jsonb(NEW) - generated <> to_jsonb(OLD) - generated) \
             THEN NEW.{column} := {value}; END IF; RETURN NEW; END"
        ));
        let function = self.in_schema(&name);
        vec![
            format!(
                "CREATE OR REPLACE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS {body}"
            ),
            format!(
                "CREATE TRIGGER {} BEFORE UPDATE ON {relation} FOR EACH ROW \
                 WHEN (NEW.{column} IS NOT DISTINCT FROM OLD.{column}) EXECUTE FUNCTION {function}()",
                identifier(&name)
            ),
        ]
    }

    /// What a partition is called between its detachment and its drop.
    fn aside(&self, partition: &Part) -> TableName {
        let own = self.table.partitions.iter().find(|it| qualified(&it.name) == partition.name);
        let TableName { schema, table } = own.map_or(&self.table.name, |it| &it.name);
        TableName::new(
            schema,
            shortened(&format!("afterimage_old_{table}"), PostgresSchema::LONGEST_NAME),
        )
    }

    /// The rows of a partition that goes move to the others. If one fits none, the partition stays.
    fn emptying_of_partitions(&self, difference: &Difference) -> Vec<String> {
        let written = self.table.columns.iter().filter(|it| it.generation.is_none());
        let columns = Vec::from_iter(written.map(|it| identifier(&it.column.name))).join(", ");
        let emptying = |partition: &&Part| {
            let (old, relation) = (qualified(&self.aside(partition)), &self.relation);
            [
                format!(
                    "INSERT INTO {relation} ({columns}) OVERRIDING SYSTEM VALUE SELECT {columns} FROM {old}"
                ),
                format!("DROP TABLE {old}"),
            ]
        };
        difference
            .removed
            .iter()
            .filter(|it| it.kind == PartKind::Partition)
            .flat_map(emptying)
            .collect()
    }
}

fn trigger_name(column: &str) -> String {
    shortened(&format!("afterimage_on_update_{column}"), PostgresSchema::LONGEST_NAME)
}

fn uncollated(ty: &str) -> &str {
    ty.split_once(" COLLATE ").map_or(ty, |(ty, _)| ty)
}
