//! When files appear, and what the manifests say of them.

use std::fs;

use crate::fixtures::{ITEMS, Lake, expect};
use crate::support::Store;

#[test]
fn files_appear_when_they_are_old_enough_and_no_commit_is_empty() {
    let lake = Lake::new(Store::postgres(), "parquet");
    lake.deliver(&[ITEMS]);
    let mut running = lake.pipeline.set("folder.roll_seconds=1").start();
    running.until_following();
    lake.source.execute("INSERT INTO item VALUES (3, 'pin')");
    running.until("the file is there", || lake.manifests().len() == 2);
    running.stop();
    lake.deliver(&[]);
    assert_eq!((lake.files("public.item").len(), lake.manifests().len()), (2, 2));
}

#[test]
fn until_then_transactions_share_a_file_which_a_stop_finishes() {
    let lake = Lake::new(Store::postgres(), "debezium").set("folder.roll_seconds=3600");
    lake.deliver(&[ITEMS]);
    let mut running = lake.pipeline.start();
    running.until_following();
    for id in 3..6 {
        lake.source.execute(&format!("INSERT INTO item VALUES ({id}, repeat('x', 400000))"));
    }
    running.until("a file is staged", || !lake.files(".afterimage/staged").is_empty());
    assert_eq!(lake.files("public.item").len(), 1);
    running.stop();
    let files = lake.files("public.item");
    assert_eq!((files.len(), fs::read_to_string(&files[1]).unwrap().lines().count()), (2, 3));
}

#[test]
fn files_roll_by_size_between_transactions_and_the_manifests_list_them_all() {
    for (format, compression) in
        [("parquet", "none"), ("csv", "none"), ("csv", "gzip"), ("csv", "zstd")]
    {
        let lake = Lake::new(Store::postgres(), format).set("folder.roll_bytes=30000");
        let lake = lake.set(&format!("folder.compression={compression}"));
        lake.deliver(&["CREATE TABLE item (id int PRIMARY KEY, name text)"]);
        lake.deliver(&["DO $$ BEGIN FOR n IN 0..99 LOOP
                            INSERT INTO item SELECT i, md5(i::text) FROM generate_series(n * 50, n * 50 + 49) i; COMMIT;
                        END LOOP; END $$"]);
        let files = lake.files("public.item");
        let sizes = Vec::from_iter(files.iter().map(|file| fs::metadata(file).unwrap().len()));
        assert!(
            sizes.len() > 2
                && sizes[..sizes.len() - 1].iter().all(|it| (30_000..70_000).contains(it)),
            "{sizes:?}"
        );
        let manifests = lake.manifests();
        assert_eq!(manifests.len(), files.len());
        for (number, (manifest, file)) in (1..).zip(manifests.iter().zip(&files)) {
            let path = file.strip_prefix(&lake.folder.path("out/")).unwrap();
            let entry = serde_json::json!({ "schema": "public", "table": "item", "path": path, "bytes": sizes[number - 1] });
            assert_eq!(
                *manifest,
                serde_json::json!({ "pipeline": lake.pipeline.name, "commit": number, "files": [entry] })
            );
        }
        let all =
            format!("read_{format}('{}', filename = true)", lake.folder.path("out/public.item/*"));
        expect(
            &format!(
                "SELECT count(DISTINCT id), count(*), count(DISTINCT (_transaction, filename)) FROM {all}"
            ),
            &["5000|5000|100"],
        );
    }
}

#[test]
fn a_running_pipeline_takes_a_reload_and_a_second_copy_stands_by() {
    let lake = Lake::new(Store::sqlite(), "parquet").set("folder.roll_seconds=1");
    lake.deliver(&[ITEMS]);
    let mut running = lake.pipeline.start();
    running.until_following();
    let mut standby = lake.pipeline.start();
    standby.until_standby();
    lake.pipeline.reload("item").run().succeeds();
    running.until("the reload has been written", || lake.files("item").len() > 1);
    lake.pipeline.verb("status").run().succeeds();
    standby.stop();
    running.stop();
    lake.deliver(&[]);
    expect(
        &format!("SELECT _operation FROM {}", lake.parquet("item")),
        &["load", "load", "reload", "load", "load"],
    );
}
