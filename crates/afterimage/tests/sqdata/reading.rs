//! What is kept of a record that is read, and which records are repeats.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::reader;
use crate::python;
use crate::support::{Afterimage, SqliteFile, rows};

const TAGS: &str =
    "sqdata.metadata=object_name, alias, timestamp, change_op, uow, seq, user_data, stck";

struct Feed(TempDir);

impl Feed {
    fn of(records: &[Value]) -> Self {
        let feed = Self(TempDir::new().unwrap());
        feed.append(records);
        feed
    }

    fn append(&self, records: &[Value]) {
        let lines = records.iter().map(|record| format!("{record}\n"));
        let earlier = fs::read_to_string(self.path("feed")).unwrap_or_default();
        self.write("feed", &(earlier + &String::from_iter(lines)));
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn write(&self, name: &str, content: &str) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    fn to(&self, target: &str) -> Afterimage {
        reader(&self.path("feed"), target)
    }
}

fn printed(converter: &Afterimage) -> Vec<Value> {
    let lines = converter.with(&["--format", "sqdata-json"]).set(TAGS).catch_up().stdout;
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// Two records of one transaction, with every tag of `TAGS`.
fn tagged() -> [Value; 2] {
    let record = |seq: u64, fraction: &str, user_data: &str| {
        json!({
            "object_name": "BANK.PAY", "alias": "PAYMENT", "change_op": "I", "uow": "00A7", "seq": seq,
            "timestamp": format!("2025-03-14T09:30:00.{fraction}Z"), "stck": "E095A5DDA6690ABC",
            "user_data": user_data, "after_image": {"id": seq.to_string()}, "before_image": null,
        })
    };
    [record(4, "123456789", "EOD"), record(7, "123456789012", "EOM")]
}

#[test]
fn a_record_keeps_its_tags_in_json_and_in_avro() {
    let feed = Feed::of(&tagged());
    assert_eq!(printed(&feed.to("-")), tagged());
    assert_eq!(printed(&feed.to("-").set("names.case=upper"))[1]["seq"], 7);

    let avro = feed.path("avro");
    feed.to(&avro).with(&["--format", "sqdata-avro"]).set(TAGS).catch_up();
    assert_eq!(python::decode_container(&avro), tagged());
    assert_eq!(printed(&reader(&avro, "-")), tagged());

    let cut = printed(&feed.to("-").set("sqdata.precision=3"));
    assert_eq!(cut[1]["timestamp"], "2025-03-14T09:30:00.123Z");
}

#[test]
fn a_script_sees_the_tags_and_fits_the_commit_time_to_its_field() {
    let (feed, copy) = (Feed::of(&tagged()), SqliteFile::new());
    feed.write(
        "seen.sql",
        "CREATE TABLE seen (seq int, tags text, plain timestamp, chosen timestamp)",
    );
    let script = "
        DESCRIPTION SQLDDL seen.sql AS SEEN;
        DATASTORE cdc:///bank OF UTSCDC AS CDCIN; DATASTORE RDBMS OF RELATIONAL AS OUT;
        PROCESS INTO OUT SELECT {
          SEEN.SEQ = CDC_METADATA(seq)
          SEEN.TAGS = STRING(CDC_METADATA(alias), ' ', CDC_METADATA(user_data), ' ', CDCTSTMP())
          SEEN.PLAIN = CDCTSTMP()
          SEEN.CHOSEN = IIF(CDCOP() = 'I', CDCTSTMP(), NULL)
          APPLY(OUT, SEEN)
        } FROM CDCIN;";
    feed.to(&copy.url()).with(&["--script", &feed.write("seen.sqd", script)]).catch_up();
    let expected = [
        "4|PAYMENT EOD 2025-03-14 09:30:00.123456789|2025-03-14 09:30:00.123456|1",
        "7|PAYMENT EOM 2025-03-14 09:30:00.123456789012|2025-03-14 09:30:00.123456|1",
    ];
    assert_eq!(
        copy.rows("SELECT seq, tags, plain, plain = chosen FROM seen ORDER BY seq"),
        rows(&expected)
    );
}

#[test]
fn db2s_timestamps_keep_nine_or_twelve_digits() {
    let record = |time: &str| json!({"object_name": "BANK.PAY", "change_op": "I", "timestamp": time, "after_image": {"at": time}});
    let times = ["2018-06-01-13.18.41.780264123", "2018-06-01-13.18.41.780264123456"];
    let feed = Feed::of(&times.map(record));
    let schema = feed.write("pay.sql", "CREATE TABLE PAY (at TIMESTAMP(12))");
    let again = printed(&feed.to("-").with(&["--schema", &schema]).set("sqdata.timestamp=db2"));
    assert_eq!(again.len(), 2);
    for (record, time) in again.iter().zip(times) {
        assert_eq!(record["timestamp"], time);
        let value = record["after_image"]["at"].as_str().unwrap();
        assert!(value.starts_with("2018-06-01") && value.ends_with(&time[17..]), "{value}");
    }
}

/// A record of `BANK.PAY`. An update sets `n` from 0.
fn change(operation: &str, (uow, seq): (&str, u64), n: u64) -> Value {
    let before = (operation == "U").then(|| json!({"id": 1, "n": 0}));
    json!({
        "object_name": "BANK.PAY", "change_op": operation, "uow": uow, "seq": seq,
        "timestamp": "2025-03-14T09:30:00.000000Z",
        "before_image": before, "after_image": {"id": 1, "n": n},
    })
}

#[test]
fn a_record_that_is_sent_again_is_dropped_even_after_a_restart() {
    let (insert, update) = (change("I", ("A1", 1), 0), change("U", ("A2", 1), 5));
    let (feed, copy) =
        (Feed::of(&[insert.clone(), update.clone(), insert.clone()]), SqliteFile::new());
    let reader = feed.to(&copy.url()).with(&["--key", "PAY=id"]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT n FROM PAY"), rows(&["5"]));

    // The same place with other content is new, since ids can start again.
    feed.append(&[change("U", ("A2", 1), 6), insert, update]);
    reader.catch_up();
    assert_eq!(copy.rows("SELECT n FROM PAY"), rows(&["6"]));
}

#[test]
fn a_repeat_is_dropped_in_avro_too() {
    const SEND_TWICE: &str = "
import fastavro, json, sys
reader = fastavro.reader(open(sys.argv[1], 'rb'))
records = list(reader) * 2
with open(sys.argv[2], 'wb') as out: fastavro.writer(out, reader.writer_schema, records)
print(json.dumps([record['seq'] for record in records]))";
    let feed = Feed::of(&tagged());
    let [once, twice] = ["once", "twice"].map(|name| feed.path(name));
    feed.to(&once).with(&["--format", "sqdata-avro"]).set(TAGS).catch_up();
    assert_eq!(python::run(SEND_TWICE, [once, twice.clone()]), [4, 7, 4, 7]);
    assert_eq!(printed(&reader(&twice, "-")), tagged());
}

#[test]
fn equal_changes_are_all_kept_unless_they_name_one_place() {
    let without = |tag: &str| {
        let mut record = change("I", ("B1", 1), 0);
        record.as_object_mut().unwrap().remove(tag);
        record
    };
    let named =
        [("A1", 1), ("A1", 2), ("A2", 1), ("A", 11), (" ", 1), (" ", 1), ("A3", 0), ("A3", 0)];
    let (feed, copy) = (Feed::of(&named.map(|place| change("I", place, 0))), SqliteFile::new());
    feed.append(&["uow", "uow", "seq", "seq"].map(without));
    feed.to(&copy.url()).catch_up();
    assert_eq!(copy.rows("SELECT count(*) FROM PAY"), rows(&["12"]));
}

#[test]
fn a_transaction_that_comes_in_pieces_is_counted_as_one() {
    let feed = Feed::of(&["A1", "B1", "A1", "B1", "A1"].map(|uow| change("I", (uow, 0), 0)));
    for converter in [feed.to("-"), feed.to("-").set("names.case=upper")] {
        let counted = printed(&converter).into_iter().map(|record| record["seq"].to_string());
        assert_eq!(String::from_iter(counted), "11223");
    }
}
