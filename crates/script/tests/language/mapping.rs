//! The ways to fill a target's description.

use crate::support::{assert_says, run, shown};

fn script(commands: &str, columns: &str, body: &str) -> String {
    format!(
        "DESCRIPTION SQLDDL tables.sql AS PAYMENT;
         DESCRIPTION SQLDDL /+ CREATE TABLE t ({columns}) +/ AS T;
         DATASTORE cdc:///bank OF UTSCDC AS SRC DESCRIBED BY PAYMENT;
         DATASTORE t OF DB2LUW AS DB DESCRIBED BY T FOR Change;
         {commands}
         PROCESS INTO DB SELECT {{ {body} }} FROM SRC;"
    )
}

const COLUMNS: &str = "no int PRIMARY KEY, sum numeric(9,2), note text, origin text";

#[test]
fn automap_goes_by_order_and_keeps_what_is_assigned() {
    for (commands, body, expected) in [
        ("INITIALIZE T.ORIGIN 'web';", "AUTOMAP(DB) APPLY(DB)", "6|99.00|-|web > 7|120.50|-|web"),
        (
            "INITIALIZE NOTE = 'n';",
            "T.ORIGIN = 'a' AUTOMAP(PAYMENT, T) APPLY(DB, T)",
            "6|99.00|-|a > 7|120.50|-|a",
        ),
        (
            "",
            "CLEAR_RECORD(DB, T) IF id = 7 T.SUM = 1 AUTOMAP(DB, T) APPLY(DB, T)",
            "6|99.00|-|- > 7|1.00|-|-",
        ),
        (
            "",
            "T.SUM = 1 T.ORIGIN = 'a' CLEAR_RECORD(DB) AUTOMAP(DB) APPLY(DB)",
            "6|99.00|-|- > 7|120.50|-|-",
        ),
    ] {
        let sent = run(script(commands, COLUMNS, body)).unwrap();
        assert_eq!(shown(&sent), [format!("Update t {expected}")], "{body}");
    }
}

#[test]
fn replicate_fills_by_name_what_was_not_assigned() {
    let sent = |columns, body| shown(&run(script("", columns, body)).unwrap());
    let (wider, narrower) = ("amount numeric, id int, origin text", "amount numeric, id int");
    assert_eq!(sent(wider, "T.ORIGIN = 'a' REPLICATE(DB, T)"), ["Update t 99.00|6|a > 120.50|7|a"]);
    let cleared = "CLEAR_RECORD(DB, T) T.AMOUNT = 0 REPLICATE(DB, T)";
    assert_eq!(sent(narrower, cleared), ["Update t 0|6 > 0|7"]);
}

#[test]
fn what_would_map_the_wrong_field_or_none_is_refused() {
    for (commands, columns, body, phrase) in [
        ("", COLUMNS, "AUTOMAP(DB) APPLY(DB)", "nothing is mapped to T.origin"),
        ("", "amount numeric, id int", "AUTOMAP(DB) APPLY(DB)", "would map id to amount"),
        ("", COLUMNS, "CLEAR_RECORD(DB, PAYMENT)", "the source's own record"),
        ("INITIALIZE T.SUM 'many';", COLUMNS, "", "many"),
        ("INITIALIZE PAYMENT.MEMO 'x';", COLUMNS, "", "INITIALIZE finds no target's field"),
    ] {
        assert_says(&run(script(commands, columns, body)).unwrap_err(), &[phrase]);
    }
}

#[test]
fn one_alias_may_describe_the_source_and_the_target() {
    let script = "BEGIN GROUP S; DESCRIPTION SQLDDL tables.sql AS PAYMENT; END GROUP;
        BEGIN GROUP T; DESCRIPTION SQLDDL /+ CREATE TABLE t (id int, amount int) +/ AS PAYMENT; END GROUP;
        DATASTORE cdc:///bank OF UTSCDC AS SRC DESCRIBED BY GROUP S;
        DATASTORE RDBMS OF RELATIONAL AS DB DESCRIBED BY GROUP T;
        PROCESS INTO DB SELECT
          PAYMENT.ID = PAYMENT.ID PAYMENT.AMOUNT = ROUND(PAYMENT.AMOUNT) APPLY(DB, PAYMENT)
        FROM SRC;";
    assert_eq!(shown(&run(script).unwrap()), ["Update t 6|99 > 7|121"]);
}
