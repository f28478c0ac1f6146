//! A short run of the campaign that `cargo xtask chaos` runs at length.

mod migrations;

use std::time::Duration;

use afterimage_testbed::chaos::{Campaign, Kind, Outcome, Pair};

#[test]
fn no_transfer_is_lost_repeated_or_split_under_faults() {
    // A ring, in which every kind of endpoint is once a source and once a target.
    let next = Kind::ALL.into_iter().cycle().skip(3);
    let pairs = Kind::ALL.into_iter().zip(next).map(|(source, target)| Pair { source, target });
    // Only a pair of databases has its tables reloaded.
    let pairs = pairs.chain([Pair { source: Kind::Postgres, target: Kind::Sqlite }]);
    let campaign = Campaign {
        binary: env!("CARGO_BIN_EXE_afterimage").into(),
        seed: 1,
        pairs: pairs.collect(),
        duration: Duration::from_secs(8),
    };
    let Outcome { counts, failures } = campaign.run().unwrap();
    println!("{counts}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(counts.faults() >= campaign.pairs.len(), "too few faults landed");
}
