//! The main job under `kill -9`, while an application writes. `AFTERIMAGE_SEED` picks other moments.

use std::collections::BTreeSet;
use std::time::Duration;

use afterimage_testbed::{Database, Topic, xmllint};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use roxmltree::{Document, Node};
use tempfile::TempDir;

use crate::bank::{TABLES, Teller, open_bank};
use crate::support::{Afterimage, SqliteFile, assert_same_tables};

const SMALL_MESSAGES: &str = "unisys.message_bytes=100000";

fn seed() -> u64 {
    std::env::var("AFTERIMAGE_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Kills each process `rounds` times. The first is the one that reads the bank.
fn kill_at_random(bank: &Database, processes: &[&Afterimage], rounds: u32) {
    let mut random = StdRng::seed_from_u64(seed());
    let _teller = Teller::start(bank, seed());
    let (mut during_load, mut during_stream) = (0, 0);
    for round in 0..rounds {
        let mut running: Vec<_> = processes.iter().map(|process| process.start()).collect();
        // However fast the machine, the first kill is in the load and the later ones in the stream.
        let (awaited, longest) = match round {
            0 => ("loading ", 1),
            _ if round < rounds / 2 => ("resuming ", 1500),
            _ => ("following ", 700),
        };
        running[0].until_it_says(awaited);
        std::thread::sleep(Duration::from_millis(random.random_range(0..longest)));
        for process in running {
            let said = process.kill().stderr;
            during_stream += u32::from(said.contains("following "));
            during_load += u32::from(said.contains("loading ") && !said.contains("following "));
            std::thread::sleep(Duration::from_millis(random.random_range(0..100)));
        }
    }
    println!("killed {during_load} times in the load and {during_stream} times in the stream");
    assert!(during_load > 0 && during_stream >= rounds / 2);
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.descendants().find(|child| child.has_tag_name(name))?.text()
}

/// Each streamed transaction is there once and in order, and so is each transfer.
fn assert_each_transaction_once(bank: &Database, messages: &[String]) {
    let (mut batches, mut transactions) = (Vec::<u64>::new(), Vec::new());
    let (mut loaded, mut streamed) = (Vec::new(), Vec::new());
    for message in messages {
        let document = Document::parse(message).unwrap();
        if matches!(text(document.root(), "MessageType"), Some("WholeBatch" | "BeginBatch")) {
            batches.push(text(document.root(), "BatchId").unwrap().parse().unwrap());
        }
        for run in document.descendants().filter(|node| node.has_tag_name("BatchUnit")) {
            let id = text(run, "SourceTransactionId");
            transactions.extend(id.map(|id| (id.to_owned(), batches.len())));
            let units = run.descendants().filter(|node| node.has_tag_name("MessageUnit"));
            for unit in units.filter(|unit| text(*unit, "ClassifierName") == Some("transfer")) {
                let Some(image) = text(unit, "AfterImage") else {
                    loaded.clear(); // A load that started again.
                    continue;
                };
                let row: serde_json::Value = serde_json::from_str(image).unwrap();
                let number: u64 = row["id"].to_string().trim_matches('"').parse().unwrap();
                if id.is_some() { &mut streamed } else { &mut loaded }.push(number);
            }
        }
    }
    assert!(batches.iter().copied().eq(1..=batches.len() as u64), "{batches:?}");
    transactions.dedup(); // One that is split repeats its id within its batch.
    let ids: BTreeSet<_> = transactions.iter().map(|(id, _)| id).collect();
    assert_eq!(ids.len(), transactions.len(), "a transaction came twice");

    assert!(!streamed.is_empty());
    loaded.sort_unstable();
    let delivered: Vec<_> =
        loaded.iter().chain(&streamed).map(|id| vec![Some(id.to_string())]).collect();
    assert_eq!(delivered, bank.rows("SELECT id FROM transfer ORDER BY id"));
}

fn assert_same_in_sqlite(bank: &Database, copy: &SqliteFile) {
    for table in TABLES {
        let query = format!("SELECT * FROM {table} ORDER BY 1, 2");
        assert!(copy.rows(&query) == bank.rows(&query), "{table} differs");
    }
}

#[test]
fn through_kafka_every_transaction_arrives_once() {
    let (bank, copy, sqlite) = (open_bank(), Database::create(), SqliteFile::new());
    let (topic, folder) = (Topic::unique(), TempDir::new().unwrap());
    let xsd = Afterimage::command(&["schema", &bank.url(), "--as", "xsd"]).run().succeeds().stdout;
    assert_eq!(xmllint::schema_compiles(&xsd), Ok(()));
    let schema = folder.path().join("bank.xsd");
    std::fs::write(&schema, xsd).unwrap();

    let capture = Afterimage::replicate(bank.url(), topic.url()).set(SMALL_MESSAGES);
    let [to_postgres, to_sqlite] = [copy.url(), sqlite.url()].map(|target| {
        Afterimage::replicate(topic.url(), target).with(&["--schema", schema.to_str().unwrap()])
    });
    let processes = [&capture, &to_postgres, &to_sqlite];
    kill_at_random(&bank, &processes, 20);
    for process in processes {
        process.catch_up();
    }

    assert_same_tables(&bank, &copy, &TABLES);
    assert_same_in_sqlite(&bank, &sqlite);
    let messages: Vec<_> =
        topic.read_committed().iter().map(|record| record.text().to_owned()).collect();
    assert_each_transaction_once(&bank, &messages);
    assert_eq!(xmllint::well_formed(format!("<all>{}</all>", messages.concat())), Ok(()));
}

#[test]
fn a_file_gets_every_transaction_once() {
    let (bank, folder) = (open_bank(), TempDir::new().unwrap());
    let file = folder.path().join("bank.xml");
    let capture = Afterimage::replicate(bank.url(), &file).set(SMALL_MESSAGES);
    kill_at_random(&bank, &[&capture], 8);
    capture.catch_up();
    let messages: Vec<_> =
        std::fs::read_to_string(file).unwrap().lines().map(String::from).collect();
    assert_each_transaction_once(&bank, &messages);
}

#[test]
fn a_direct_copy_ends_equal() {
    let (bank, sqlite) = (open_bank(), SqliteFile::new());
    let pipeline = Afterimage::replicate(bank.url(), sqlite.url());
    kill_at_random(&bank, &[&pipeline], 8);
    pipeline.catch_up();
    assert_same_in_sqlite(&bank, &sqlite);
}
