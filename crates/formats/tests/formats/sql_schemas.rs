//! `CREATE TABLE` statements, as a reader's tables show them.

use std::sync::Arc;

use afterimage_formats::{Schemas, write_sql};
use afterimage_model::{Column, Digits, NativeType, Table, Type};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{changes, read, table_in, unit};

/// `DEPOT.PART`, as the file defines it.
fn part(sql: &str) -> Arc<Table> {
    changes(read(&[], sql, &[unit("DeleteAll", "", "", "")]).unwrap()).remove(0).table
}

fn outline(sql: &str) -> String {
    let table = part(sql);
    let columns = table.columns.iter().map(|column| {
        format!(
            "{} {}",
            column.name,
            column.type_in("postgres").map_or(column.ty.to_string(), String::from)
        )
    });
    format!("{}; {:?}", columns.collect::<Vec<_>>().join(", "), table.key)
}

const PG_DUMP: &str = r"\restrict a1b2
SET client_encoding = 'UTF8';
CREATE TYPE depot.mood AS ENUM ('calm', 'it''s');
CREATE DOMAIN depot.price AS numeric(12,4) CONSTRAINT c CHECK ((VALUE <> (13)::numeric));
CREATE FUNCTION f() RETURNS void AS $_$ CREATE TABLE depot.part (it's no table $_$;
CREATE TABLE depot.base (key text DEFAULT 'a,b\'::text);
CREATE TABLE depot.part (
    id bigint NOT NULL, -- the key; isn't it?
    mood depot.mood, price depot.price,
    tags character varying(3)[] DEFAULT ARRAY['a', 'b'],
    seen timestamp(3) with time zone, doc jsonb, span interval day to second(2),
    CONSTRAINT positive CHECK ((id > 0))
) INHERITS (depot.base);
COMMENT ON TABLE depot.part IS 'Parts
# of things';
ALTER TABLE depot.part_id_seq OWNER TO me;
COPY depot.part (id) FROM stdin;
O'Neil
\.
ALTER TABLE ONLY depot.part
    ADD CONSTRAINT part_pkey PRIMARY KEY (id, key);
";

#[test]
fn pg_dump_output_is_read_with_a_byte_order_mark_and_crlf() {
    assert_eq!(
        outline(&format!("\u{feff}{}", PG_DUMP.replace('\n', "\r\n"))),
        "key text, id bigint, mood text, price numeric(12,4), tags character varying(3)[], \
         seen timestamp(3) with time zone, doc jsonb, span interval day to second(2); [1, 0]"
    );
}

#[test]
fn db2_statements_are_read() {
    let sql = r#"CREATE TABLE "DEPOT   "."PART" (
        PART# DECIMAL(7 , 0) NOT NULL WITH DEFAULT, CODE CHAR(4) FOR BIT DATA,
        NAME VARCHAR(20 OCTETS) FOR SBCS DATA, NOTES CLOB(2M) LOGGED, AT TIMESTAMP(12) WITH DEFAULT,
        RATE DECFLOAT(34), LABEL LONG VARCHAR
      ) IN DB1.TS1 CCSID EBCDIC @
      ALTER TABLE "DEPOT   "."PART" ADD PRIMARY KEY (part#) @"#;
    assert_eq!(
        outline(sql),
        "PART# numeric(7,0), CODE binary, NAME varchar(20), NOTES text, AT timestamp(12), \
         RATE numeric, LABEL text; [0]"
    );
}

#[test]
fn mysql_statements_are_read() {
    let sql = r"# Don't edit
      /*!40101 SET NAMES utf8 */; DROP TABLE IF EXISTS `part`;
      CREATE TABLE IF NOT EXISTS `part` (
        `id` int(10) unsigned NOT NULL COMMENT 'it\'s the key', `big` bigint unsigned,
        `kind` enum('a','b,c') CHARACTER SET latin1, `date` datetime(3),
        PRIMARY KEY (`id`) USING BTREE, KEY `date` (`date`), UNIQUE KEY `u` (`big`)
      ) ENGINE=InnoDB;
      ALTER TABLE `part` ADD COLUMN `photo` longblob, MODIFY `kind` varchar(9);";
    assert_eq!(
        outline(sql),
        "id bigint, big numeric(20,0), kind varchar(9), date timestamp(3), photo binary; [0]"
    );
}

#[test]
fn errors_name_the_file_and_line() {
    for (sql, complaint) in [
        ("CREATE TABLE t (\na int,\nb intt)", "t.sql:3: there is no type named intt"),
        ("CREATE TABLE t (a int,\na int)", "t.sql:2: column a is defined twice"),
        ("CREATE TABLE t (a int,\nPRIMARY KEY (b))", "t.sql:2: t has no column b"),
        ("\nCREATE TABLE t (a int,\nb int;", "t.sql:2: this parenthesis is never closed"),
        ("CREATE TABLE t\nAS SELECT 1", "t.sql:2: expected a list of columns"),
        ("CREATE TABLE t (a int\nDEFAULT 'x)", "t.sql:2: Unterminated string"),
        ("CREATE TABLE t (a int);\nALTER TABLE t DROP COLUMN a", "t.sql:2: this ALTER TABLE"),
        ("ALTER TABLE t ADD PRIMARY KEY (a)", "t.sql:1: no CREATE TABLE t"),
        ("SELECT 1", "t.sql:1: nothing here defines a table"),
    ] {
        let error = Schemas::default().add("t.sql", sql.as_bytes()).unwrap_err();
        assert!(error.message().starts_with(complaint), "{error}");
    }
}

fn any_type() -> impl Strategy<Value = Type> {
    use Type::*;
    (1..40_u8, 0..40_u16).prop_flat_map(|(size, scale)| {
        let digits = Digits { precision: size.into(), scale };
        let plain = [Untyped, Boolean, SmallInt, Integer, BigInt, Real, Double, Binary, Date, Uuid];
        let open = [Decimal(None), Text(None), Json, Other];
        let sized = [Decimal(Some(digits)), Text(Some(size.into())), Char(size.into())];
        let clocks = [Time, Timestamp, TimestampTz].map(|clock| clock(size % 13));
        proptest::sample::select([&plain[..], &open, &sized, &clocks].concat())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn our_own_sql_reads_back_exactly(
        columns in proptest::collection::btree_map(
            "[^\0]{1,6}|[\"\r\n#\\\\;aA-]{1,4}",
            (any_type(), proptest::option::of("jsonb|integer\\[\\]|[*/;a ]{0,6}")),
            1..6,
        ),
    ) {
        let mut table = Table::clone(&table_in("DEPOT", "PART", &[], &[columns.len() - 1]));
        let last = columns.len() - 1;
        for (at, (name, (ty, postgres_type))) in columns.into_iter().enumerate() {
            let native_type = postgres_type.map(|it: String| NativeType::new("postgres", it));
table.columns.push(Column { native_type, nullable: at != last, ..Column::new(name, ty) });
        }
        let read = part(&write_sql(&[Arc::new(table.clone())]).unwrap());
        prop_assert_eq!((&read.columns, &read.key), (&table.columns, &table.key));
    }

    #[test]
    fn damaged_sql_is_read_or_refused_by_line(
        at in 0..PG_DUMP.len(), cut in 0..40_usize, junk in "[(),.;'\"\\[a1 ]{0,3}",
    ) {
        let sql = [&PG_DUMP[..at], &junk, PG_DUMP.get(at + cut..).unwrap_or("")].concat();
        if let Err(error) = Schemas::default().add("t.sql", sql.as_bytes()) {
            prop_assert!(error.message().starts_with("t.sql:"), "{}", error);
        }
    }
}
