//! Damaged descriptions never cause a panic, and those that are read keep every item in its record.

use afterimage_copybook::{Item, is_copybook, is_dbd, read_dbd};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::dbds::DEPOT;
use crate::read_with;

const COPYBOOK: &str = "000100 01  R.
000200     05  N     PIC S9(4) COMP SYNC VALUE 0.
000300     05  A     OCCURS 0 TO 3 DEPENDING ON N OF R INDEXED BY I.
000400         10  B PIC -ZZ9.99.
000500         10  C REDEFINES B PIC SPP9(3) COMP-3.
000600         88  D VALUES 1 THRU 2.
000700     COPY M REPLACING ==:T:== BY ==E== LEADING ==F== BY ====.";
const MEMBER: &str = "05 :T:-1 PIC X(2) VALUE 'A'. 05 FG COMP-2 SYNC.";
const PIECES: &str = "|.|. |\n|\t|\n      -|'|(|)|==|,|=|*>|é|ß|0|01 |49 |88 |999999|(16777216)|P|V|S|\
                      OCCURS 999 | REDEFINES A | COPY M. | REPLACE | EXEC | PIC | SEGM |          ";

fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    let edit = (any::<Index>(), 0..8usize, select(Vec::from_iter(PIECES.split('|'))));
    prop::collection::vec(edit, 1..5).prop_map(move |edits| {
        let mut characters = Vec::from_iter(text.chars());
        for (place, removed, piece) in edits {
            let start = place.index(characters.len());
            characters.splice(start..characters.len().min(start + removed), piece.chars());
        }
        String::from_iter(characters)
    })
}

fn holds_its_members(item: &Item) -> bool {
    let is_within = |it: &Item| {
        it.offset >= item.offset && it.offset + it.extent() <= item.offset + item.length
    };
    item.length > 0 && item.members().iter().all(|it| is_within(it) && holds_its_members(it))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_copybook_is_read_or_refused(text in damaged(COPYBOOK)) {
        is_copybook("main", &text);
        match read_with(&text, &[("M", MEMBER)]) {
            Ok(records) => prop_assert!(records.iter().all(holds_its_members)),
            Err(error) => prop_assert!(error.remedy().is_some()),
        }
    }

    #[test]
    fn a_damaged_dbd_is_read_or_refused(text in damaged(DEPOT)) {
        let text = text.replace('|', "");
        is_dbd("depot", &text);
        match read_dbd("depot", &text) {
            Ok(dbd) => prop_assert!(dbd.segments.iter().enumerate().all(|(at, it)| it.parent < Some(at))),
            Err(error) => prop_assert!(error.remedy().is_some()),
        }
    }
}
