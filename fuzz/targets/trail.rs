//! A trail's sequence file. The input is `r` and the file's own bytes, or any other byte and its
//! frames, each a kind and a body. Those are given their lengths and checksums here, since no
//! mutation would get past them.

#![no_main]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use afterimage_fuzz::{check, limit_memory, pieces};
use afterimage_trail::fuzzing::read_first_file;

static TRAIL: LazyLock<(PathBuf, File)> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("afterimage-fuzz-{}", std::process::id()));
    let file = fs::create_dir(&folder).and_then(|()| File::create(folder.join("00000001.seq")));
    (folder, file.expect("a temporary folder"))
});

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| run(input));

fn run(input: &[u8]) {
    let bytes = match input {
        [b'r', bytes @ ..] => bytes.to_vec(),
        [_, frames @ ..] => pieces(frames).fold(b"AFTRAIL\n\x01\0\0\0".to_vec(), push_frame),
        [] => return,
    };
    let (folder, file) = &*TRAIL;
    let written = file.write_all_at(&bytes, 0).and_then(|()| file.set_len(bytes.len() as u64));
    written.expect("room in the temporary folder");
    let _ = read_first_file(folder, |event| check(&event));
}

fn push_frame(mut file: Vec<u8>, piece: &[u8]) -> Vec<u8> {
    match piece {
        [kind @ (b'H' | b'S'), body @ ..] => {
            let length = body.len() as u32;
            file.push(*kind);
            file.extend([length, !length, crc32fast::hash(body)].map(u32::to_le_bytes).concat());
            file.extend(body);
        }
        unframed => file.extend(unframed),
    }
    file
}
