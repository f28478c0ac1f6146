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
