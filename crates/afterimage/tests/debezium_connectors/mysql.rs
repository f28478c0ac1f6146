//! Debezium's connectors for MariaDB and MySQL.

use afterimage_testbed::MysqlServer;
use afterimage_testbed::debezium_connectors::{Connector, Debezium};
use afterimage_testbed::registry::Registry;

use crate::types::{MARKER, Mode, Types};

const MODES: [Mode; 4] = [
    Mode {
        properties: "datatype.propagate.source.type=.*UNSIGNED",
        settings: &["debezium.read_decimals=base64"],
        losses: &[],
        needs_schema_file: false,
    },
    Mode {
        properties: "decimal.handling.mode=string time.precision.mode=connect \
                     binary.handling.mode=hex bigint.unsigned.handling.mode=precise",
        settings: &["debezium.read_times=connect", "debezium.read_bytes=hex"],
        // It cuts microseconds off, and sends null for a time that is no time of day.
        losses: &["time(6)", "datetime(6)"],
        needs_schema_file: true,
    },
    Mode {
        properties: "decimal.handling.mode=double time.precision.mode=isostring \
                     binary.handling.mode=base64-url-safe",
        settings: &[],
        losses: &["time(6)"],
        needs_schema_file: true,
    },
    Mode {
        properties: "time.precision.mode=structured bigint.unsigned.handling.mode=precise",
        settings: &["debezium.read_decimals=base64"],
        losses: &[],
        needs_schema_file: false,
    },
];

const IN_UTC: &[&str] = &["--default-time-zone=+00:00"];

#[test]
fn every_type_of_mariadb_keeps_its_values_in_every_mode() {
    copy_every_type(MysqlServer::start);
}

#[test]
fn every_type_of_mysql_keeps_its_values_in_every_mode() {
    copy_every_type(MysqlServer::start_mysql);
}

fn copy_every_type(start: fn(&[&str]) -> MysqlServer) {
    let (server, target, registry) = (start(IN_UTC), start(IN_UTC), Registry::start());
    let source = server.database("shop");
    let text = include_str!("mysql.txt");
    // The last line has the type that only MariaDB has.
    let types =
        Types::new(if source.is_mariadb() { text } else { text.rsplit_once("uuid |").unwrap().0 });
    source.execute(&format!("{} {} {MARKER}", types.create(None), types.insert(0)));
    let connector = |(index, mode)| types.configure(Connector::mysql(&source, 100 + index), mode);
    let connectors = Vec::from_iter(MODES.iter().enumerate().map(connector));
    let debezium = Debezium::start(&connectors, &registry);
    source.execute(&(types.insert(10) + &types.insert(20)));
    source.execute(
        "UPDATE sample SET id = id + 10 WHERE id > 20; UPDATE sample SET c1 = 7 WHERE id > 30",
    );
    source.execute("DELETE FROM sample WHERE id = 34; INSERT INTO zz_marker VALUES (2)");
    debezium.wait_for_marker(2);
    drop(debezium);

    let (mut faults, mut copies) =
        (Vec::new(), (0..).map(|number| target.database(&format!("copy{number}"))));
    for (mode, connector) in MODES.iter().zip(&connectors) {
        let table = types.create(Some(mode));
        let query = types.select(mode, |name, ty| match ty.split('(').next().unwrap() {
            "binary" | "varbinary" | "blob" | "geometry" | "point" | "linestring" => {
                format!("HEX({name})")
            }
            "json" if !source.is_mariadb() => format!("CAST(CAST({name} AS json) AS char)"),
            "bit" => format!("{name} + 0"),
            "timestamp" => format!("CAST({name} AS datetime(6))"),
            "time" | "datetime" => format!("CAST({name} AS {}(6))", ty.split('(').next().unwrap()),
            _ => name.to_owned(),
        });
        for reading in mode.readings(connector) {
            // The first table has the source's own types, and the second is of our making.
            for (has_table, copy) in [true, false].into_iter().zip(&mut copies) {
                if has_table {
                    copy.execute(&table);
                }
                reading.copy(mode, &table, &copy.url(), &registry);
                let differences = types.differences(mode, &source.rows(&query), &copy.rows(&query));
                faults.extend(
                    differences.iter().map(|it| format!("{}: {it}", reading.describe(mode))),
                );
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
