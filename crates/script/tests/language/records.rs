//! Scripts whose source is described in COBOL. Records are given as a decoder gives them.

use std::collections::BTreeMap;
use std::sync::Arc;

use afterimage_formats::Schemas;
use afterimage_model::{
    Cell, Change, Event, MessageKey, Operation, Result, Row, Table, Transaction, Transform,
};
use afterimage_script::{Recipe, Rules};
use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::support::{assert_says, load, shown};

const COPYBOOK: &str = "
       01  ACCOUNT-REC.
           05  ACCT-NO       PIC 9(4).
           05  KIND          PIC X.
           05  CARD          OCCURS 4.
               10  CARD-NO   PIC X(2).
               10  DAY-LIMIT PIC 9(3)V9.
               10  PIN-TRY   PIC 9 OCCURS 2.";
const CARDS: &str = "C.ACCT_NO = ACCT-NO C.CARD_NO = CARD-NO C.MOST = DAY-LIMIT APPLY(DB, C)";
const NORM: &str = "NORM(P, CARD, 'STOPINIT')";

fn script(commands: &str, procedure: &str, body: &str) -> String {
    format!(
        "DESCRIPTION COBOL account.cpy AS ACCT-IN KEY IS ACCT-NO;
         DESCRIPTION SQLDDL /+ CREATE TABLE card (acct_no int, card_no text, most numeric,
           PRIMARY KEY (acct_no, card_no)) +/ AS C;
         DATASTORE cdc:///bank OF VSAMCDC AS SRC DESCRIBED BY ACCT-IN;
         DATASTORE RDBMS OF RELATIONAL AS DB;
         {commands}
         CREATE PROC P AS SELECT {{ {procedure} }} FROM SRC;
         PROCESS INTO DB SELECT {{ {body} }} FROM SRC;"
    )
}

struct Pipeline {
    /// As the decoder gives them.
    tables: Vec<Arc<Table>>,
    transform: Box<dyn Transform>,
}

impl Pipeline {
    fn new(script: &str) -> Result<Self> {
        Self::with(script, "", &[])
    }

    fn with(script: &str, toml: &str, given: &[(&str, &str)]) -> Result<Self> {
        let (script, settings) = load(script, &[("account.cpy", COPYBOOK)], given)?;
        let plan = script.schemas().unwrap().source.plan().unwrap();
        let tables = plan.tables.iter().map(|it| it.table.clone()).collect();
        let mut rules = Rules::default();
        rules.add_toml("test.toml", toml, &|_| None)?;
        let recipe = Recipe::new(&settings, rules, Some(script), &Schemas::default())?.unwrap();
        Ok(Self { tables, transform: Arc::new(recipe).start(None, None, false)? })
    }

    /// Each image is its cells with `|` between them, or empty.
    fn change(&self, operation: Operation, before: &str, after: &str) -> Change {
        let row = |text: &str| Row::from_iter(text.split_terminator('|').map(Cell::Value));
        Change::new(self.tables[0].clone(), operation, row(before), row(after), !after.is_empty())
    }

    fn apply(&mut self, change: Change) -> Result<Vec<Change>> {
        let mut sent = Vec::new();
        for event in [Event::Begin(Transaction::default()), Event::Change(change), Event::End] {
            self.transform.apply(event, &mut |event| {
                if let Event::Change(change) = event {
                    sent.push(change);
                }
            })?;
        }
        Ok(sent)
    }

    fn sends(&mut self, operation: Operation, before: &str, after: &str) -> Vec<String> {
        shown(&self.apply(self.change(operation, before, after)).unwrap())
    }
}

fn record(number: u32, kind: char, cards: &[(&str, u32)]) -> String {
    let card = |(name, most): &(&str, u32)| {
        format!(r#"{{"CARD_NO":"{name}","DAY_LIMIT":{most}.0,"PIN_TRY":[]}}"#)
    };
    format!("{number}|{kind}|[{}]", Vec::from_iter(cards.iter().map(card)).join(","))
}

#[test]
fn norm_pairs_occurrences_by_the_targets_key() {
    let mut it = Pipeline::new(&script("", CARDS, NORM)).unwrap();
    let (old, new) = (
        record(1, 'A', &[("aa", 1), ("bb", 2), ("cc", 3)]),
        record(1, 'A', &[("cc", 4), ("dd", 5)]),
    );
    assert_eq!(
        it.sends(Operation::Update, &old, &new),
        [
            "Delete card 1|aa|1.0",
            "Delete card 1|bb|2.0",
            "Update card 1|cc|3.0 > 1|cc|4.0",
            "Insert card 1|dd|5.0"
        ]
    );
    assert_eq!(
        it.sends(Operation::Delete, &new, ""),
        ["Delete card 1|dd|5.0", "Delete card 1|cc|4.0"]
    );
}

#[test]
fn stopinit_stops_at_a_blank_occurrence_and_nostop_does_not() {
    let record = record(1, 'A', &[("aa", 0), ("\\u0000", 0), ("cc", 3)]);
    let count = |body| {
        Pipeline::new(&script("", CARDS, body)).unwrap().sends(Operation::Insert, "", &record).len()
    };
    assert_eq!([NORM, "NORM(P, ACCT-IN.CARD, 'NOSTOP')"].map(count), [1, 3]);
}

#[test]
fn an_inner_array_sees_the_occurrence_around_it() {
    let tries = "CREATE PROC Q AS SELECT
        { C.CARD_NO = STRING(CARD-NO, PIN-TRY-INDEX) C.MOST = PIN-TRY APPLY(DB, C) } FROM SRC;";
    let script =
        script(tries, "NORM(Q, PIN-TRY, 'STOPINIT')", &format!("C.ACCT_NO = ACCT-NO {NORM}"));
    let record = |number| {
        format!(
            r#"{number}|A|[{{"CARD_NO":"aa","PIN_TRY":[0,7]}},{{"CARD_NO":"bb","PIN_TRY":[null,1]}}]"#
        )
    };
    assert_eq!(
        Pipeline::new(&script).unwrap().sends(Operation::Update, &record(1), &record(2)),
        [
            "Delete card 1|aa1|0",
            "Delete card 1|aa2|7",
            "Insert card 2|aa1|0",
            "Insert card 2|aa2|7"
        ]
    );
}

#[test]
fn norm_stops_where_it_could_leave_a_wrong_row() {
    let mut it = Pipeline::new(&script("", CARDS, NORM)).unwrap();
    let twice = record(1, 'A', &[("aa", 1), ("aa", 2)]);
    for (change, phrase) in [
        (
            it.change(Operation::Insert, "", &twice),
            "two occurrences are mapped to card (acct_no=1, card_no=aa)",
        ),
        (it.change(Operation::Update, "", &record(1, 'A', &[])), "did not send"),
        (it.change(Operation::Delete, "1", ""), "did not send"),
    ] {
        assert_says(&it.apply(change).unwrap_err(), &[phrase]);
    }
    let sometimes = "C.ACCT_NO = 1 C.CARD_NO = CARD-NO IF DAY-LIMIT = 1 C.MOST = 1 APPLY(DB, C)";
    let mut it = Pipeline::new(&script("", sometimes, NORM)).unwrap();
    let change = it.change(Operation::Insert, "", &record(1, 'A', &[("aa", 1), ("bb", 2)]));
    assert_says(&it.apply(change).unwrap_err(), &["nothing was mapped to most"]);
}

#[test]
fn mistakes_about_arrays_are_found_at_once() {
    for (procedure, body, phrase) in [
        (CARDS, "NORM(P, CARDS, 'NOSTOP')", "did you mean CARD?"),
        (CARDS, "NORM(P, CARD, 'STOP')", "did you mean STOPINIT?"),
        (CARDS, "NORM(P, PIN-TRY, 'NOSTOP')", "NORM of the outer one"),
        (CARDS, "CALLPROC(P)", "a field of the array CARD"),
        ("OUTMSG(KIND@BEFORE)", NORM, "cannot read the before image"),
        ("REPLICATE(DB)", NORM, "whole record for each occurrence"),
        ("", "OUTMSG(CARD-NO[1])", "a subscript is not supported"),
        ("", "OUTMSG(ACCT-NO-1)", "ACCT_NO_1"),
        ("", "REMAP(SRC, C, GET_RAW_RECORD(SRC, AFTER))", "REMAP to another description"),
    ] {
        assert_says(&Pipeline::new(&script("", procedure, body)).err().expect(body), &[phrase]);
    }
    let keyless = script("", "", "IF KIND = 'A' REPLICATE(DB)").replace("KEY IS ACCT-NO", "");
    assert_says(&Pipeline::new(&keyless).err().unwrap(), &["KEY IS"]);
}

#[test]
fn a_script_that_only_replicates_takes_child_rows_as_they_come() {
    let body = "REMAP(SRC, ACCT-IN, GET_RAW_RECORD(SRC, AFTER), GET_RAW_RECORD(SRC, BEFORE))
        CASE CDC_TBNAME(SRC) WHEN 'ACCT-IN' DO REPLICATE(DB, ACCT-IN) END";
    let mut it = Pipeline::new(&script("", "", body)).unwrap();
    let card = Change::insert(
        it.tables[1].clone(),
        Row::from_iter(["1", "1", "aa", "2.0"].map(Cell::Value)),
    );
    assert_eq!(shown(&it.apply(card).unwrap()), ["Insert ACCOUNT_REC_CARD 1|1|aa|2.0"]);
}

#[test]
fn a_condition_on_a_record_decides_for_its_child_rows() {
    let rules = "[[rules]]\ntable = 'ACCOUNT_REC_CARD'\nmask = { CARD_NO = \"'**'\" }";
    let script = script("RETYPE ACCT-NO CHAR;", "", "IF KIND = 'A' REPLICATE(DB)");
    let mut it = Pipeline::with(&script, rules, &[]).unwrap();
    assert_eq!(it.sends(Operation::Insert, "", &record(1, 'B', &[("aa", 1)])), [""; 0]);
    let old = record(1, 'A', &[("aa", 1), ("bb", 2)]).replacen("[]", "[5]", 1);
    assert_eq!(
        it.sends(Operation::Update, &old, &record(1, 'A', &[("bb", 2)])),
        [
            "Update ACCOUNT_REC 0001|A > 0001|A",
            "Delete ACCOUNT_REC_CARD_PIN_TRY 0001|1|1|5",
            "Delete ACCOUNT_REC_CARD 0001|2|**|2.0",
            "Update ACCOUNT_REC_CARD 0001|1|**|1.0 > 0001|1|**|2.0",
        ]
    );
}

#[test]
fn a_delete_with_only_the_key_cascades_to_the_child_tables() {
    let mut it = Pipeline::new(&script("", "", "IF ACCT-NO > 0 REPLICATE(DB)")).unwrap();
    let sent = it.apply(it.change(Operation::Delete, "1", "")).unwrap();
    let seen = sent.iter().map(|it| (it.table.name.table.as_str(), it.deletes_by_part_of_key()));
    assert_eq!(
        Vec::from_iter(seen),
        [("ACCOUNT_REC_CARD_PIN_TRY", true), ("ACCOUNT_REC_CARD", true), ("ACCOUNT_REC", false)]
    );
}

#[test]
fn root_key_gives_a_segment_its_roots_key() {
    let script = "DESCRIPTION COBOL /+ 01 CUST. 05 CUST-NO PIC 99. +/ AS C KEY IS CUST-NO;
        DESCRIPTION COBOL /+ 01 LOAN. 05 LOAN-NO PIC 99. +/ AS L KEY IS LOAN-NO;
        DATASTORE cdc:///bank OF IMSCDC AS SRC DESCRIBED BY C, L;
        DATASTORE kafka://broker:9092/bank/root_key OF JSON AS OUT;";
    let mut it = Pipeline::with(script, "", &[("cobol.parent", "LOAN=CUST")]).unwrap();
    for (table, cells) in it.tables.clone().into_iter().zip([&["7"][..], &["7", "1"]]) {
        let row = cells.iter().copied().map(Cell::Value).collect();
        let sent = it.apply(Change::insert(table, row)).unwrap();
        assert_eq!(*sent[0].message_key(), MessageKey::Given("7\0".into()));
    }
}

fn cards() -> impl Strategy<Value = Vec<(&'static str, u32)>> {
    let names = subsequence(vec!["aa", "bb", "cc", "dd", "ee"], 0..=4).prop_shuffle();
    (names, [0..3_u32, 0..3, 0..3, 0..3])
        .prop_map(|(names, most)| names.into_iter().zip(most).collect())
}

proptest! {
    #[test]
    fn after_any_updates_the_target_has_what_the_record_maps_to(
        versions in prop::collection::vec((1..3_u32, cards()), 1..8),
    ) {
        let mut it = Pipeline::new(&script("", &format!("IF DAY-LIMIT > 0 {{ {CARDS} }}"), NORM)).unwrap();
        let (mut target, mut old) = (BTreeMap::new(), String::new());
        let key = |row: &Row| [0, 1].map(|it| row.get(it).value().unwrap().to_owned());
        for (number, cards) in versions {
            let new = record(number, 'A', &cards);
            let operation = if old.is_empty() { Operation::Insert } else { Operation::Update };
            for Change { before, after, .. } in it.apply(it.change(operation, &old, &new)).unwrap() {
                prop_assert!(before.is_empty() || target.remove(&key(&before)) == Some(before));
                prop_assert!(after.is_empty() || target.insert(key(&after), after).is_none());
            }
            let wanted = cards.iter().filter(|(_, most)| *most > 0);
            let mut wanted = Vec::from_iter(wanted.map(|(name, most)| format!("{number}{name}{most}.0")));
            wanted.sort();
            prop_assert_eq!(Vec::from_iter(target.values().map(Row::text)), wanted);
            old = new;
        }
    }
}
