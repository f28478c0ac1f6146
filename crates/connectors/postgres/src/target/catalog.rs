//! Reads the definitions of tables, and finds the checkpoint.

use afterimage_model::{Error, Result, TableName, Type};
use afterimage_sql::{CHECKPOINT_TABLE, Effects, StoredColumn, StoredTable, Writable};

use crate::types::Types;
use crate::wire::{Connection, TextRow, qualified};

const READABLE_CHECKPOINTS: &str = "
    SELECT nspname
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relname = $1 AND relkind = 'r' AND relpersistence <> 't'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY 1";

/// An index finds an exact name. Any other is found only by going through them all.
const TABLES_LIKE: &str = r#"
    WITH tables AS NOT MATERIALIZED (
        SELECT nspname, relname
        FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
    ), exact AS (
        SELECT * FROM tables WHERE nspname = $1::text::name AND relname = $2::text::name
    )
    SELECT * FROM exact
    UNION ALL
    SELECT * FROM tables
    WHERE $3 AND NOT EXISTS (TABLE exact)
      AND lower(nspname::text COLLATE "default") = lower($1)
      AND lower(relname::text COLLATE "default") = lower($2)
    ORDER BY 1, 2"#;

const ALL_TABLES: &str = "
    SELECT nspname, relname
    FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
    ORDER BY 1, 2";

/// The requests for so many fit in the socket's buffers, so the server never waits for us to read.
const TABLES_AT_A_TIME: usize = 100;

/// The table's kind; whether a user's trigger, rule or policy is in force on it or a partition;
/// whether any trigger is; and whether one checks a foreign key of its own.
const TABLE: &str = "
    WITH family AS (
        SELECT $1::regclass AS member UNION SELECT relid FROM pg_catalog.pg_partition_tree($1)
    ), firing AS (
        SELECT unnest(CASE current_setting('session_replication_role')
                      WHEN 'replica' THEN '{A,R}' ELSE '{A,O}' END::\"char\"[]) AS state
    ), triggers AS (
        SELECT tgisinternal, tgfoid FROM pg_catalog.pg_trigger
        WHERE tgrelid = ANY (ARRAY(TABLE family)) AND tgenabled IN (TABLE firing)
    )
    SELECT relkind,
           relhasrules OR row_security_active(oid)
               OR EXISTS (SELECT FROM triggers WHERE NOT tgisinternal),
           EXISTS (TABLE triggers),
           EXISTS (SELECT FROM triggers WHERE tgfoid = 'pg_catalog.\"RI_FKey_check_ins\"'::regproc)
    FROM pg_catalog.pg_class WHERE oid = $1::regclass";

/// Each column, with the type that lies under its domains.
const COLUMNS: &str = "
    SELECT attnum, attname, base.id, base.modifier,
           format_type(atttypid, atttypmod), format_type(base.id, -1),
           attgenerated <> '', attidentity,
           CASE WHEN atthasdef THEN pg_get_expr(adbin, adrelid) NOT LIKE 'nextval(%'
                ELSE NOT attnotnull END,
           NOT collisdeterministic
    FROM pg_catalog.pg_attribute
    LEFT JOIN pg_catalog.pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation
    CROSS JOIN LATERAL (
        WITH RECURSIVE layer (id, modifier, depth) AS (
            SELECT atttypid, atttypmod, 0
            UNION ALL
            SELECT typbasetype, typtypmod, depth + 1
            FROM layer JOIN pg_catalog.pg_type t ON t.oid = id AND typtype = 'd'
        )
        SELECT id, modifier FROM layer ORDER BY depth DESC LIMIT 1
    ) base
    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum";

const INDEXES: &str = "
    SELECT indkey, indnkeyatts, indisunique AND indimmediate, indisprimary
    FROM pg_catalog.pg_index WHERE indrelid = $1::regclass AND indisvalid AND indpred IS NULL";

/// The schema whose checkpoint table knows the pipeline, else the first on the search path. The
/// path alone will not do: it can change between runs, even by our creating a schema.
pub(super) fn home_schema(connection: &mut Connection, pipeline: &str) -> Result<String> {
    let mut homes = Vec::new();
    for row in connection.query(READABLE_CHECKPOINTS, &[CHECKPOINT_TABLE])? {
        let table = TableName::new(row.text(0), CHECKPOINT_TABLE);
        let sql = format!("SELECT 1 FROM {} WHERE pipeline = $1 LIMIT 1", qualified(&table));
        if !connection.query(&sql, &[pipeline])?.is_empty() {
            homes.push(table);
        }
    }
    match homes.as_slice() {
        [] => {
            let rows = connection.execute("SELECT coalesce(current_schema(), 'public')")?;
            Ok(rows.iter().map(|row| row.text(0)).collect())
        }
        [table] => Ok(table.schema.clone()),
        [one, other, ..] => {
            Err(Error::new(format!("both {one} and {other} hold a checkpoint named {pipeline}"))
                .fix("delete this pipeline's rows from the one that is out of date"))
        }
    }
}

pub(super) fn tables_like(connection: &mut Connection, name: &TableName) -> Result<Vec<TableName>> {
    Ok(table_names(connection.query(TABLES_LIKE, &[&name.schema, &name.table, "true"])?))
}

pub(super) fn has_table(connection: &mut Connection, name: &TableName) -> Result<bool> {
    let exact = connection.query(TABLES_LIKE, &[&name.schema, &name.table, "false"])?;
    Ok(table_names(exact).contains(name))
}

pub(super) fn list_tables(connection: &mut Connection) -> Result<Vec<TableName>> {
    Ok(table_names(connection.query(ALL_TABLES, &[])?))
}

fn table_names(rows: Vec<TextRow>) -> Vec<TableName> {
    rows.iter().map(|row| TableName::new(row.text(0), row.text(1))).collect()
}

/// It takes a round trip for each [`TABLES_AT_A_TIME`], and one for each type that is new to us.
pub(super) fn describe_each(
    connection: &mut Connection,
    types: &mut Types,
    names: &[&TableName],
) -> Result<Vec<Result<StoredTable>>> {
    let mut tables = Vec::new();
    for names in names.chunks(TABLES_AT_A_TIME) {
        for query in [TABLE, COLUMNS, INDEXES] {
            connection.queue_prepare("", query)?;
            for name in names {
                connection.queue_execute("", [Some(qualified(name))])?;
            }
        }
        connection.queue_sync();
        let reply = connection.finish()?;
        let mut rows = reply.rows.into_iter();
        let answers =
            reply.counts.iter().map(|&count| rows.by_ref().take(count as usize).collect());
        let answers: Vec<Vec<_>> = answers.collect();
        for (at, name) in names.iter().enumerate() {
            let answer =
                |query: usize| answers.get(query * names.len() + at).map_or(&[][..], |it| it);
            tables.push(table(connection, types, name, [0, 1, 2].map(answer)));
        }
    }
    Ok(tables)
}

fn table(
    connection: &mut Connection,
    types: &mut Types,
    name: &TableName,
    answers: [&[TextRow]; 3],
) -> Result<StoredTable> {
    let [[facts], rows, indexes] = answers else {
        return Err(Error::transient("the table went away as it was described"));
    };
    let table = qualified(name);
    let relation = match facts.text(0) {
        // The tables that inherit from this one have changes of their own.
        "r" => format!("ONLY {table}"),
        "p" => table.clone(),
        _ => {
            return Err(Error::new(format!("{name} at the target is not an ordinary table"))
                .fix("rename it, or leave the table out with --tables"));
        }
    };
    let effects = match (facts.is_true(1), facts.is_true(2)) {
        (true, _) => Effects::Unknown,
        (false, true) => Effects::Constraints,
        (false, false) => Effects::None,
    };
    let columns = rows.iter().map(|row| column(connection, types, row)).collect::<Result<_>>()?;

    let (mut primary_key, mut unique_keys, mut indexed) = (Vec::new(), Vec::new(), Vec::new());
    for index in indexes {
        // An expression has the number 0, which no column has.
        let position = |number| rows.iter().position(|row| row.text(0) == number);
        let parts: Vec<_> = index.text(0).split(' ').take(index.get(1)?).map(position).collect();
        indexed.extend(parts.first().copied().flatten());
        if let (Some(key), true) = (parts.into_iter().collect::<Option<Vec<_>>>(), index.is_true(2))
        {
            if index.is_true(3) {
                primary_key.clone_from(&key);
            }
            unique_keys.push(key);
        }
    }
    let (name, row_id) = (name.clone(), "tableoid, ctid".to_owned());
    let has_foreign_keys = facts.is_true(3);
    Ok(StoredTable {
        name,
        columns,
        primary_key,
        unique_keys,
        indexed,
        relation,
        conflict_clause: "",
        row_id,
        effects,
        has_foreign_keys,
    })
}

fn column(connection: &mut Connection, types: &mut Types, row: &TextRow) -> Result<StoredColumn> {
    let (name, modifier, unbounded) = (row.text(1), row.get(3)?, row.text(5));
    let (is_generated, identity, has_default) = (row.is_true(6), row.text(7), row.is_true(8));
    let is_text = matches!(unbounded, "text" | "character varying" | "bpchar") && !row.is_true(9);
    let ty = match types.column(connection, name, (row.get(2)?, modifier))?.ty {
        // An enum, citext or a collation that ignores case does not compare as text does.
        Type::Text(_) | Type::Char(_) if !is_text => Type::Other,
        ty => ty,
    };
    Ok(StoredColumn {
        name: name.to_owned(),
        ty,
        declared: row.text(4).to_owned(),
        unbounded: unbounded.to_owned(),
        attributes: String::new(),
        may_round: modifier != -1 && matches!(ty, Type::Other | Type::Decimal(None)),
        writable: match identity {
            _ if is_generated => Writable::Never,
            "a" => Writable::OnInsert,
            _ => Writable::Always,
        },
        default: (has_default && !is_generated && identity.is_empty()).then(|| "DEFAULT".into()),
        replaces_null: false,
    })
}
