//! Mistakes in the target or its settings.

use std::fs;

use crate::fixtures::{ITEMS, Lake};
use crate::support::{Afterimage, Store};

#[test]
fn a_setting_that_cannot_be_met_is_refused_before_anything_is_made() {
    let lake = Lake::new(Store::sqlite(), "parquet");
    lake.source.execute(ITEMS);
    let history = lake.folder.write("rules.toml", "[[rules]]\ntable = \"*\"\nmode = \"history\"");
    for (target, options, phrase) in [
        ("out.parquet", &["--format", "parquet"][..], "ends in /"),
        (
            "out/",
            &["--format", "parquet", "--set", "folder.compression=gzip"],
            "parquet.compression",
        ),
        ("out.json", &["--set", "folder.compression=gzip"], "no folder"),
        ("out/", &["--format", "cobol"], "one file"),
        ("out/", &["--format", "parquet", "--config", &history], "needs a database"),
        ("out.parquet/", &[], "--format parquet"),
        ("out/{table}/", &[], "placeholder"),
        (".", &[], "/ for a folder"),
    ] {
        let command = Afterimage::command(&[
            "replicate",
            &lake.source.url(),
            &lake.folder.path(target),
            "--once",
        ]);
        command.with(options).run().shows_wrong_usage(&[phrase]);
    }
    assert_eq!(fs::read_dir(lake.folder.path("")).unwrap().count(), 1);
}

#[test]
fn a_folder_has_one_pipeline_and_one_format() {
    let lake = Lake::new(Store::sqlite(), "parquet");
    lake.folder.write("out/logs/1700000000.json", "of another program");
    lake.deliver(&[ITEMS]);
    lake.pipeline.named("other").refuses(&["belongs to the pipeline", &lake.pipeline.name]);
    for format in ["debezium", "csv"] {
        lake.pipeline.with(&["--format", format]).refuses(&["another format"]);
    }

    lake.pipeline.removal().run().succeeds();
    let earlier = lake.files("item");
    assert!(lake.pipeline.verb("check").run().stdout.contains("is from an earlier pipeline"));
    lake.pipeline.refuses(&["is from an earlier pipeline"]);
    fs::rename(lake.folder.path("out"), lake.folder.path("old")).unwrap();
    lake.deliver(&[]);
    assert!(earlier.len() == 1 && lake.files("item").len() == 1 && lake.files("item") != earlier);
}
