//! Copybooks, as `afterimage schema` shows them and as GnuCOBOL compiles them.

#[path = "../support/mod.rs"]
mod support;

mod generator;
mod gnucobol;
mod offsets;
mod schema;
mod values;

/// `COPYBOOK_SEEDS=50` tries more than the usual one.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("COPYBOOK_SEEDS").map_or(1, |count| count.parse().unwrap())
}
