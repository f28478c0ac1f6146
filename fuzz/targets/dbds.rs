//! IMS database descriptions. The input is the source of one.

#![no_main]

use afterimage_copybook::{is_dbd, read_dbd};
use afterimage_fuzz::limit_memory;

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    is_dbd("main", &text);
    let Ok(dbd) = read_dbd("main", &text) else { return };
    for (position, segment) in dbd.segments.iter().enumerate() {
        assert_eq!(segment.parent.is_some(), position > 0, "a misplaced root: {dbd:?}");
        assert!(segment.parent < Some(position), "a child before its parent: {dbd:?}");
        let key_end = segment.sequence_field.as_ref().map_or(0, |key| key.offset + key.length);
        assert!(key_end <= segment.length, "a key outside its segment: {dbd:?}");
    }
});
