//! PostgreSQL's stream. The input is `c` and a line of `COPY`, or any other byte and messages.

#![no_main]

use afterimage_fuzz::{limit_memory, pieces};
use afterimage_postgres::fuzzing::{read_copied, read_stream};

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = match input {
        [b'c', line @ ..] => read_copied(line),
        [_, messages @ ..] => read_stream(pieces(messages)),
        [] => return,
    };
});
