//! Our own XSD, written and read back.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use afterimage_formats::write_xsd;
use afterimage_model::{Change, Digits, NativeType, Table, Type};

use crate::support::*;

const fn numeric(precision: u16, scale: u16) -> Type {
    Type::Decimal(Some(Digits { precision, scale }))
}

/// Every type, with a value at its edge.
const VALUES: &[(Type, &str)] = &[
    (Type::Untyped, "x"),
    (Type::Boolean, "false"),
    (Type::SmallInt, "-32768"),
    (Type::Integer, "2147483647"),
    (Type::BigInt, "-9223372036854775808"),
    (Type::Decimal(None), "-Infinity"),
    (Type::Decimal(None), "1.500"),
    (numeric(10, 2), "NaN"),
    (numeric(10, 2), "-99999999.99"),
    (numeric(4, 0), "9999"),
    (numeric(2, 2), "0.99"),
    (numeric(2, 5), "0.00099"),
    (numeric(1000, 3), "123456789012345678901234567890123456789.000"),
    (Type::Real, "Infinity"),
    (Type::Double, "5e-324"),
    (Type::Text(None), ""),
    (Type::Text(Some(2)), "🚲\0"),
    (Type::Char(3), "a  "),
    (Type::Binary, "00FF"),
    (Type::Date, "infinity"),
    (Type::Date, "0044-03-15 BC"),
    (Type::Time(0), "24:00:00"),
    (Type::Time(6), "00:00:00.000001"),
    (Type::Timestamp(3), "10000-01-01 00:00:00.5"),
    (Type::Timestamp(6), "-infinity"),
    (Type::TimestampTz(6), "0044-03-15 12:00:00+00 BC"),
    (Type::Uuid, PIPELINE),
    (Type::Json, "null"),
    (Type::Other, "{{1,2},{3,4}}"),
];

fn awkward_changes() -> Vec<Change> {
    let names: Vec<_> = (0..VALUES.len()).map(|position| position.to_string()).collect();
    let columns: Vec<_> = names.iter().zip(VALUES).map(|(name, &(ty, _))| (&**name, ty)).collect();
    let mut all_types = table("all types", &columns, &[4, 2]);
    let last = Arc::make_mut(&mut all_types).columns.last_mut().unwrap();
    last.native_type = Some(NativeType::new("postgres", "\"char\"[]"));
    let cells: Vec<_> = VALUES.iter().map(|(_, cell)| *cell).collect();
    let odd = ["a b", "-x.y", "größe", "山🚲", "_x0020_", "a:b/@c", "<&\"'>", "child", "A B", ""];
    let odd = odd.map(|name| (name, Type::Integer));
    let tables = [
        table_in("a", "b", &odd, &[0, 1, 2, 3, 4, 5, 6, 7]),
        table_in("c d", "b", &odd[..1], &[]),
        table_in("", "a.b", &odd[..2], &[1]),
        table_in("<\"\n", "2024 山", &odd[..3], &[0]),
    ];
    let rows = tables.iter().map(|table| insert(table, "1"));
    rows.chain([insert(&all_types, &cells.join("|"))]).collect()
}

fn tables(changes: &[Change]) -> Vec<Arc<Table>> {
    changes.iter().map(|change| change.table.clone()).collect()
}

#[test]
fn a_table_is_an_element_with_restrictions_and_a_key() {
    let part = table("part", &[("id", Type::Uuid), ("unit price", numeric(5, 2))], &[0]);
    assert_eq!(write_xsd(&[part]).unwrap(), include_str!("part.xsd"));
}

#[test]
fn every_name_type_and_value_comes_back() {
    let sent = awkward_changes();
    let xsd = write_xsd(&tables(&sent)).unwrap();
    for id in [None, Some("t")] {
        let messages = write(&[], &transaction(id, sent.clone())).unwrap();
        assert_eq!(changes(read(&[], &xsd, &messages).unwrap()), sent);
        // With the keys gone from the messages, only the XSD can supply them.
        let keyless: Vec<_> =
            messages.iter().map(|it| it.replace("KeysOfTarget>", "Schema>")).collect();
        assert_eq!(changes(read(&[], &xsd, &keyless).unwrap()), sent);
    }
}

#[test]
fn xmllint_compiles_it() {
    let mut xmllint = Command::new("xmllint")
        .args(["--noout", "--schema", "-", "tests/formats/row.xml"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("xmllint, from libxml2-utils, is needed");
    let xsd = write_xsd(&tables(&awkward_changes())).unwrap();
    xmllint.stdin.take().unwrap().write_all(xsd.as_bytes()).unwrap();
    let output = xmllint.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
