//! What the targets share.

use afterimage_model::{Change, Event};
use rustix::process::{Resource, Rlimit, setrlimit};

/// Lengths would have to be mutated in step with what they measure, so inputs are cut at this.
const SEPARATOR: &[u8] = b"\n~~\n";

/// Makes a huge allocation a crash. With no sanitizer, libFuzzer sees only memory that is touched.
pub fn limit_memory() {
    const BYTES: Option<u64> = Some(2 << 30);
    setrlimit(Resource::As, Rlimit { current: BYTES, maximum: BYTES }).expect("a lower limit");
}

/// What comes before the first separator, and what comes after it if there is one.
pub fn cut(input: &[u8]) -> (&[u8], Option<&[u8]>) {
    match memchr::memmem::find(input, SEPARATOR) {
        Some(at) => (&input[..at], Some(&input[at + SEPARATOR.len()..])),
        None => (input, None),
    }
}

pub fn pieces(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(cut(input)), |(_, rest)| rest.map(cut)).map(|(piece, _)| piece)
}

/// Checks what every target of a pipeline takes on trust, and indexes by.
pub fn check(event: &Event) {
    let table = match event {
        Event::Change(Change { table, before, after, .. }) => {
            for row in [before, after] {
                assert!(row.cells().count() <= table.columns.len(), "too wide a row: {event:?}");
            }
            table
        }
        Event::Create(table, _) | Event::Drop(table) | Event::Load(table, _) => table,
        Event::Cascade(cascade) => &cascade.table,
        Event::Alter(alteration) => {
            alteration.obstacle();
            &alteration.new
        }
        Event::Begin(_) | Event::End => return,
    };
    assert!(table.key.iter().all(|&column| column < table.columns.len()), "a bad key: {table:?}");
}
