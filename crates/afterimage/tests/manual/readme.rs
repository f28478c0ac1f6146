//! The README's examples do what they show.

use afterimage_testbed::{Database, Topic, unique};

use crate::shell::{Shell, blocks};
use crate::support::{Afterimage, SqliteFile, assert_same_tables};

const README: &str = include_str!("../../../../README.md");

#[test]
fn the_example_prints_what_the_readme_shows() {
    let (copy, query) = (SqliteFile::new(), "SELECT * FROM PART");
    assert!(README.contains("-- replicate examples/parts.xml sqlite:parts.db\n"));
    let landed = Afterimage::command(&["replicate", "../../examples/parts.xml", &copy.url()])
        .run()
        .succeeds();
    let (_first_line, summary) = landed.stderr.split_once('\n').unwrap();
    assert!(README.contains(summary), "{summary}");

    let printed = Afterimage::command(&["sql", &copy.url(), query]).run().succeeds().stdout;
    assert!(README.contains(&format!("sql sqlite:parts.db '{query}'\n{printed}```")), "{printed}");
}

#[test]
fn the_live_example_prints_the_message_that_the_readme_shows() {
    let (parts, folder) = (SqliteFile::new(), tempfile::tempdir().unwrap());
    Afterimage::command(&["replicate", "../../examples/parts.xml", &parts.url()]).run().succeeds();
    let options = "--load skip --format sqdata-json --set sqdata.metadata=change_op";
    let update = "UPDATE PART SET ON_HAND = 31 WHERE PART_NO = 'G-220'";
    assert!(README.contains(&format!("replicate sqlite:parts.db - {options}\n")));
    assert!(README.contains(&format!("sql sqlite:parts.db \"{update}\"\n")));

    let feed = folder.path().join("feed");
    let follower = Afterimage::command(&["replicate", &parts.url(), feed.to_str().unwrap()])
        .with(&Vec::from_iter(options.split(' ')));
    follower.catch_up();
    Afterimage::command(&["sql", &parts.url(), update]).run().succeeds();
    follower.catch_up();
    let message = std::fs::read_to_string(feed).unwrap();
    assert!(README.contains(&format!("```json\n{message}```")), "{message}");
}

#[test]
fn the_main_job_ends_with_a_copy() {
    let (shop, topic, copy) = (Database::create(), Topic::unique(), Database::create());
    shop.execute("CREATE TABLE part (id int PRIMARY KEY, price numeric(9, 2)); INSERT INTO part VALUES (1, 2.5)");
    let (_, job) = blocks(README).find(|(_, text)| text.contains("--schema shop.xsd")).unwrap();
    let job = (job.replace("postgres://localhost/shop", &shop.url()))
        .replace("postgres://localhost/copy", &copy.url())
        .replace("kafka://localhost:9092/shop", &topic.url());
    // Each would otherwise follow changes for ever.
    let ending = format!(" --once --name {}\n", unique("test"));
    Shell::new().run(&job.replace('\n', &ending), &[]);
    assert_same_tables(&shop, &copy, &["part"]);
}
