//! Finds the reloads that the pipeline announced in a stretch of a trial's log.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;

/// Captures the process, the announcement, and the table without its schema.
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"pipeline (\d+): .*?(reloading (?:\w+\.)?(\w+)(?: in part,)? because .*)";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reload<'a> {
    pub table: &'a str,
    pub announcement: &'a str,
}

/// A process may announce again what a killed one had begun. So an announcement counts as many
/// times as any one process made it, and not as many as all of them did.
pub fn announced_in(log: &str) -> Vec<Reload<'_>> {
    let mut times = BTreeMap::<Reload, BTreeMap<&str, usize>>::new();
    for found in ANNOUNCEMENT.captures_iter(log) {
        let (_, [process, announcement, table]) = found.extract();
        *times.entry(Reload { table, announcement }).or_default().entry(process).or_default() += 1;
    }
    let repeated = |(reload, by_process): (_, BTreeMap<_, _>)| {
        std::iter::repeat_n(reload, by_process.into_values().max().unwrap_or_default())
    };
    times.into_iter().flat_map(repeated).collect()
}

#[test]
fn a_reload_that_the_next_process_announces_again_counts_once() {
    let log = "\
        10:00:00.000 pipeline 7: warning: reloading public.t1 because it was rewritten\n\
        10:00:00.100 pipeline 8: warning: reloading public.t1 because it was rewritten\n\
        10:00:00.200 pipeline 8: reloading t2 in part, because a partition was dropped\n\
        10:00:00.300 pipeline 8: reloading t2 in part, because a partition was dropped\n\
        10:00:00.400 pipeline 8: reloading t3, as requested\n";
    let tables: Vec<_> = announced_in(log).iter().map(|reload| reload.table).collect();
    assert_eq!(tables, ["t1", "t2", "t2"]);
}
