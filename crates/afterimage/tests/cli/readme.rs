//! The README's first example does what it shows.

use crate::support::{Afterimage, SqliteFile};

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
