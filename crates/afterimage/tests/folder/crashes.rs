//! Kills and a full disk, while a consumer moves the files away.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use serde_json::Value;

use crate::fixtures::{ITEMS, Lake, expect};
use crate::support::Store;

const LOADED: u32 = 30_000;
const ROWS_IN_A_COMMIT: u32 = 20;

/// Moves each file to `taken/`, and removes the subfolders that this leaves empty.
fn consume(lake: &Lake) {
    for subfolder in ["public.a", "public.b", "_manifest"] {
        for file in lake.files(subfolder) {
            let taken = file.replace("/out/", "/taken/");
            assert!(!Path::new(&taken).exists(), "{file} has appeared twice");
            fs::create_dir_all(Path::new(&taken).parent().unwrap()).unwrap();
            fs::rename(&file, taken).unwrap();
        }
        let _ = fs::remove_dir(lake.folder.path(&format!("out/{subfolder}")));
    }
}

/// Sets its flag when it is dropped, so that a failure ends the other threads too.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn survive(format: &str, compression: &str) {
    let lake =
        Lake::new(Store::postgres(), format).set(&format!("folder.compression={compression}"));
    let lake = lake.set("folder.roll_bytes=4000");
    lake.deliver(&["CREATE TABLE b (id int PRIMARY KEY, n int); INSERT INTO b VALUES (1, 0)"]);
    lake.source.execute(&format!(
        "CREATE TABLE a (id int PRIMARY KEY, name text);
         INSERT INTO a SELECT -n, md5(n::text) FROM generate_series(1, {LOADED}) n"
    ));
    let (is_done, commits) = (AtomicBool::new(false), AtomicU32::new(0));
    thread::scope(|scope| {
        let _done = Done(&is_done);
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                consume(&lake);
                thread::sleep(Duration::from_millis(2));
            }
        });
        scope.spawn(|| {
            let Store::Postgres(database) = &lake.source else { unreachable!() };
            let mut session = database.client();
            while !is_done.load(SeqCst) {
                let first = commits.fetch_add(1, SeqCst) * ROWS_IN_A_COMMIT;
                let rows = format!("SELECT n, md5(n::text) FROM generate_series({first}, {first} + {ROWS_IN_A_COMMIT} - 1) n");
                session.batch_execute(&format!("INSERT INTO a {rows}; UPDATE b SET n = n + 1")).unwrap();
                thread::sleep(Duration::from_millis(15));
            }
        });
        let mut random = StdRng::seed_from_u64(7);
        for _ in 0..20 {
            let mut running = lake.pipeline.start();
            running.until_it_says("resuming");
            thread::sleep(Duration::from_millis(random.random_range(0..400)));
            running.kill();
        }
        let mut running = lake.pipeline.surviving_file_limits().start();
        running.until_following();
        let (pid, usual) = (Some(running.pid()), getrlimit(Resource::Fsize));
        prlimit(pid, Resource::Fsize, Rlimit { current: Some(3000), ..usual }).unwrap();
        running.until_it_says("cannot write");
        prlimit(pid, Resource::Fsize, usual).unwrap();
        let taken = || fs::read_dir(lake.folder.path("taken/_manifest")).unwrap().count();
        let before = taken();
        running.until("it goes on", || taken() > before + 1);
        running.stop();
    });
    lake.deliver(&[]);
    consume(&lake);

    let commits = commits.into_inner();
    let files = |table: &str| {
        format!("read_{format}('{}')", lake.folder.path(&format!("taken/public.{table}/*")))
    };
    // A row that was inserted while its table was being loaded may be in the load as well.
    expect(
        &format!(
            "SELECT count(DISTINCT id), count(*) - count(DISTINCT (id, _operation)) FROM {}",
            files("a")
        ),
        &[&format!("{}|0", LOADED + commits * ROWS_IN_A_COMMIT)],
    );
    expect(
        &format!("SELECT count(*), count(DISTINCT n), max(n) FROM {} WHERE n > 0", files("b")),
        &[&format!("{commits}|{commits}|{commits}")],
    );
    let numbers = format!(
        "(SELECT _sequence FROM {} UNION ALL SELECT _sequence FROM {})",
        files("a"),
        files("b")
    );
    expect(
        &format!(
            "SELECT count(*) = max(_sequence), count(*) = count(DISTINCT _sequence) FROM {numbers}"
        ),
        &["true|true"],
    );

    let in_taken = |subfolder: &str| lake.files(&format!("../taken/{subfolder}"));
    let mut listed = BTreeSet::new();
    for (number, path) in (1..).zip(in_taken("_manifest")) {
        let manifest: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        assert_eq!(manifest["commit"], number);
        for file in manifest["files"].as_array().unwrap() {
            let path =
                lake.folder.path(&format!("out/../taken/{}", file["path"].as_str().unwrap()));
            assert_eq!(file["bytes"], fs::metadata(&path).unwrap().len());
            assert!(listed.insert(path));
        }
    }
    assert_eq!(Vec::from_iter(listed), [in_taken("public.a"), in_taken("public.b")].concat());
    assert_eq!(lake.files(".afterimage/staged"), [""; 0]);
}

#[test]
fn each_change_is_in_exactly_one_parquet_file() {
    survive("parquet", "none");
}

#[test]
fn each_change_is_in_exactly_one_csv_file() {
    survive("csv", "gzip");
}

#[test]
fn a_commit_whose_files_were_not_all_published_is_finished_by_the_next_run() {
    let lake = Lake::new(Store::sqlite(), "parquet");
    lake.source.execute(&format!(
        "{ITEMS}; CREATE TABLE tag (id int PRIMARY KEY); INSERT INTO tag VALUES (1)"
    ));
    let obstacle = lake.folder.write("out/tag", "a file in the place of the subfolder");
    assert_eq!(lake.pipeline.with(&["--once"]).run().code, Some(1));
    assert_eq!((lake.files("item").len(), lake.manifests().len()), (1, 0));
    fs::remove_dir_all(lake.folder.path("out/item")).unwrap();
    fs::remove_file(obstacle).unwrap();
    lake.deliver(&[]);
    assert_eq!(
        [lake.files("item").len(), lake.files("tag").len(), lake.manifests().len()],
        [0, 1, 1]
    );
}
