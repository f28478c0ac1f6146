//! Copybooks, and the tables that are planned for them. The input is a copybook, and then the members
//! `A`, `B` and so on, which it may copy.

#![no_main]

use afterimage_copybook::{Item, is_copybook, read_copybook};
use afterimage_formats::{SETTINGS, Schemas};
use afterimage_fuzz::{limit_memory, pieces};
use afterimage_model::{Error, Result};
use afterimage_settings::Settings;

libfuzzer_sys::fuzz_target!(init: limit_memory(), |input: &[u8]| {
    let _ = run(input);
});

fn run(input: &[u8]) -> Result<()> {
    let texts = Vec::from_iter(pieces(input).map(String::from_utf8_lossy));
    let library = |name: &str| {
        let member = ('A'..='Z').zip(&texts[1..]).find(|(letter, _)| name == letter.to_string());
        let (_, text) = member.ok_or_else(|| Error::usage("there is no such member"))?;
        Ok((name.to_owned(), text.to_string()))
    };
    is_copybook("main", &texts[0]);
    read_copybook("main.cpy", &texts[0], &library)?.iter().for_each(check);

    let nested = ["tables", "columns", "json"][input.len() % 3];
    let settings = Settings::from_pairs(SETTINGS, &[("nested", nested)]).expect("sound settings");
    let mut schemas = Schemas::default();
    schemas.add_with_library("main.cpy", texts[0].as_bytes(), &library)?;
    schemas.make_plan(&settings)
}

/// Checks what a decoder takes on trust, and slices by.
fn check(item: &Item) {
    assert!(item.length > 0, "an empty item: {item:?}");
    item.column_type();
    for member in item.members() {
        let end = member.offset + member.extent();
        let is_within = member.offset >= item.offset && end <= item.offset + item.length;
        assert!(is_within, "a member outside its group: {item:?}");
        check(member);
    }
}
