//! DBDs, as DBDGEN takes them and as editors leave them.

use afterimage_copybook::{is_copybook, is_dbd, read_dbd};

use crate::assert_refused;

/// A `|` stands for the continuation mark in column 72.
pub const DEPOT: &str = "//GEN      EXEC DBDGEN,MBR=DEPOT
* The depot's stock
         PRINT NOGEN
         TITLE 'STOCK, BY DEPOT'
DEPOT    DBD   NAME=DEPOT,ACCESS=(HIDAM,OSAM),|
               EXIT=(*,KEY,DATA,(NOCASCADE),LOG),VERSION=
DSG1     DATASET DD1=DEPOT1
         SEGM  NAME=SITE,PARENT=0,   THE SITE'S OWN DATA|
               BYTES=(80,20),RULES=(,HERE)
         FIELD NAME=TOWN,START=7,BYTES=20   NAME=(X,SEQ) IS A REMARK
         FIELD NAME=(SITEID,SEQ,U),START=3,BYTES=4,TYPE=P
         DFSMARSH PATTERN='yyyy, MM dd',ISSIGNED=Y
         LCHILD NAME=(SITEX,DEPOTX),PTR=INDX
         XDFLD NAME=BYTOWN,SRCH=TOWN
         SEGM  NAME=BIN,|
               PARENT=((SITE,SNGL),(PART,PHYSICAL,PARTS)),BYTES=30
         FIELD NAME=(BINID,SEQ,M),BYTES=2,START=1
         FIELD NAME=(OTHER,SEQ),BYTES=2,START=3
         FIELD NAME=/SX1
         SEGM  NAME=MOVE,PARENT=((BIN,)),BYTES=12
         SEGM  NAME=PAIRED,PARENT=SITE,PTR=PAIRED,|
               SOURCE=((ROUTE,DATA,ROUTES))
         FIELD NAME=(ROUTEID,SEQ),BYTES=2,START=1
         SEGM  NAME=STAFF,PARENT=SITE,BYTES=9
         DBDGEN
         FINISH
         END
/*";

fn outline(text: &str) -> Vec<String> {
    let dbd = read_dbd("depot", text).unwrap_or_else(|error| panic!("{error}"));
    let segments = dbd.segments.iter().map(|it| {
        let key = it
            .sequence_field
            .iter()
            .map(|key| format!(" {}@{}+{} {}", key.name, key.offset, key.length, key.is_unique));
        format!("{}.{} {:?} {}{}", dbd.name, it.name, it.parent, it.length, String::from_iter(key))
    });
    segments.collect()
}

#[test]
fn every_form_gives_the_same_hierarchy() {
    let saved = |line: &dyn Fn(&str, &str) -> String| {
        String::from_iter(DEPOT.lines().map(|it| match it.strip_suffix('|') {
            Some(text) => line(text, "X"),
            None => line(it, " "),
        }))
    };
    for text in [
        saved(&|text, mark| format!("{text:71}{mark}\n")),
        saved(&|text, mark| format!("{text:71}{mark}00010000\r\n")) + "\u{1a}",
        saved(&|text, mark| format!("{text:71}{mark}00010000")),
        saved(&|text, mark| format!("{text} {mark}\n").to_lowercase()),
        saved(&|text, _| format!("{}\n", text.replace("         ", "\t"))),
    ] {
        let expected = [
            "DEPOT.SITE None 80 SITEID@2+4 true",
            "DEPOT.BIN Some(0) 30 BINID@0+2 false",
            "DEPOT.MOVE Some(1) 12",
            "DEPOT.STAFF Some(0) 9",
        ];
        assert_eq!(outline(&text), expected, "{text}");
        assert!(is_dbd("depot", &text) && !is_copybook("depot", &text), "{text}");
    }
}

#[test]
fn an_operand_may_be_cut_at_column_71() {
    let text = format!("DBD NAME=D\n{:>71}X\n{:15}0", "SEGM NAME=S,BYTES=12", "");
    assert_eq!(outline(&text), ["D.S None 120"]);
}

#[test]
fn each_mistake_is_named() {
    let deep = (1..16).map(|it| format!("SEGM NAME=S{it},BYTES=1,PARENT=S{}\n", it - 1));
    let wide = (1..256).map(|it| format!("SEGM NAME=S{it},BYTES=1,PARENT=S0\n"));
    for (statements, phrase) in [
        ("SEGM NAME=B,PARENT=Z,BYTES=1", "d.dbd:3:13: no segment before B is called Z"),
        ("SEGM NAME=B,BYTES=1", "B has no parent"),
        ("SEGM NAME=S0,PARENT=S0,BYTES=1", "defined twice"),
        ("SEGM NAME=B,PARENT=S0, BYTES=1", "has no BYTES="),
        ("SEGM NAME=B,PARENT=S0,BYTES=X", "BYTES= must be a number"),
        ("FIELD NAME=(K,SEQ),START=9,BYTES=2", "K ends after the 9 bytes of S0"),
        ("FIELD NAME=(K,SEQ),START=0,BYTES=2", "START= must be a number from 1"),
        (" SEGMENT NAME=B", "found SEGMENT"),
        ("DBD NAME=E", "a second DBD"),
        (
            &String::from_iter(deep),
            "d.dbd:17:6: a database may have at most 255 segments, on 15 levels",
        ),
        (&String::from_iter(wide), "d.dbd:257:6: a database may have at most 255 segments"),
    ] {
        let text = format!("DBD NAME=D\nSEGM NAME=S0,BYTES=9\n{statements}");
        assert_refused(read_dbd("d.dbd", &text), phrase);
    }
    assert_refused(read_dbd("d.dbd", " DBD NAME=D,ACCESS=LOGICAL"), "a logical DBD");
    assert_refused(read_dbd("d.dbd", " DBD NAME=D,ACCESS=GSAM"), "has no segments");
    assert_refused(read_dbd("d.dbd", " PCB TYPE=DB"), "there is no DBD statement");
}
