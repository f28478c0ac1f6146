//! A few seeds of the campaign that `cargo xtask chaos --schema` runs at length.

use afterimage_testbed::chaos::Pair;
use afterimage_testbed::migrations::{Campaign, Outcome};

#[test]
fn the_copy_ends_equal_after_generated_migrations_and_kills() {
    // These seeds give every source every target, and 10 runs only DML and routine maintenance.
    let campaign = Campaign {
        binary: env!("CARGO_BIN_EXE_afterimage").into(),
        seeds: 7..11,
        pairs: Pair::all().collect(),
    };
    let Outcome { counts, failures } = campaign.run().unwrap();
    println!("{counts}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    for (source, counts) in counts.0 {
        assert!(counts.ddl > 0 && counts.kills > 0, "{source} had no DDL or no kills");
        assert!(counts.refused * 10 < counts.statements, "{source} refused too many statements");
    }
}
