//! Each mistake is named, with its place and a remedy.

use crate::support::{assert_says, process, run};

#[track_caller]
fn assert_refused(script: &str, phrases: &[&str]) {
    assert_says(&run(script).expect_err(script), phrases);
}

#[test]
fn mistakes_in_statements() {
    for (body, phrases) in [
        ("REPLICAT(FEED)", [":2:1", "did you mean REPLICATE?"]),
        ("REPLICATE(FEDE)", [":2:11", "did you mean FEED?"]),
        ("V = LEFTT(memo, 1)", [":2:5", "did you mean LEFT?"]),
        ("V = LEFT(memo)", [":2:5", "takes 2 arguments, not 1"]),
        ("V = 'open", [":2:5", "not closed"]),
        ("V = '%(HOST)'", [":2:5", "--param HOST="]),
        ("IF id REPLICATE(FEED)", [":2:4", "boolean"]),
        ("CDC_SET_METADATA(uow, 1)", [":2:18", "only user_data"]),
        ("TOTAL.CODE = id APPLY(FEED, TOTAL)", [":2:17", "nothing is mapped to TOTAL.amount"]),
        ("IF memo LIKE 'a!' ESCAPE '!' {}", [":2:4", "ends with its escape"]),
        ("V = 'four'", ["public.payment (id=6)", "holds 3 characters"]),
        ("amount = id / 3", ["public.payment (id=6)", "round it"]),
        ("SETURL(FEED, 'kafka://other:1/t')", [":2:14", "other brokers"]),
    ] {
        assert_refused(&process(body), &phrases);
    }
}

#[test]
fn mistakes_in_commands() {
    for (script, phrases) in [
        ("OPTIONS METADATA (change_op, txn_nam)", [":1:30", "did you mean txn_name?"]),
        ("OPTIONS ISO8601 PRECISION 7", [":1:27", "0 to 6"]),
        ("JOBNAME A;\r\nDESCRIPTION PLI a.pli AS A", [":2:13", "PLI is not supported"]),
        ("DESCRIPTION DB2SQL gone.ddl AS A", [":1:20", "beside the script"]),
        ("DECLARE A 1; DECLARE a 2", [":1:22", "defined twice"]),
        ("DATASTORE kafka:///t OF JSON AS A", [":1:11", "names no broker"]),
        ("DATASTORE postgres://me:pw@db OF RELATION AS A", ["://*****@db", "mean RELATIONAL?"]),
    ] {
        assert_refused(script, &phrases);
    }
    let recursive = "CREATE PROC P AS SELECT CALLPROC(P) FROM CHANGES";
    assert_refused(&(process("") + recursive), &["P comes to call itself"]);
}

#[test]
fn no_depth_or_length_overflows_the_stack() {
    const MANY: usize = 10_000;
    for opening in ["(", "-(", "NOT ", "- ", "ABS(", "1 IN ("] {
        assert_refused(&process(&format!("V = {}", opening.repeat(MANY))), &["nested more than"]);
    }
    for opening in ["{", "IF TRUE ", "CASE WHEN TRUE "] {
        assert_refused(&process(&opening.repeat(MANY)), &["nested more than"]);
    }
    for (start, link, end) in
        [("IF ", "id + ", "0 > 0"), ("IF ", "id = 0 OR ", "id = 7"), ("", "IF id = 0 {} ELSE ", "")]
    {
        let body = format!("{start}{}{end} REPLICATE(FEED)", link.repeat(MANY));
        assert_eq!(run(process(&body)).unwrap().len(), 1);
    }
}

#[test]
fn the_deepest_script_runs_and_one_that_doubles_at_each_call_is_refused() {
    let chain = |body: &dyn Fn(usize) -> String, length: usize, last: &str| {
        let procedure = |n, body: &str| format!("CREATE PROC P{n} AS SELECT {body} FROM CHANGES;");
        let links: String = (0..length).map(|n| procedure(n, &body(n + 1))).collect();
        process("CALLPROC(P0)") + &links + &procedure(length, last)
    };
    let deep = format!("IF {}id{} > 0 REPLICATE(FEED)", "ABS(".repeat(46), ")".repeat(46));
    assert_eq!(run(chain(&|n| format!("IF id > 0 CALLPROC(P{n})"), 22, &deep)).unwrap().len(), 1);
    assert_refused(&chain(&|n| format!("CALLPROC(P{n})"), 60, "{}"), &["nested more than"]);
    assert_refused(&chain(&|n| format!("CALLPROC(P{n}) CALLPROC(P{n})"), 40, "{}"), &["parts"]);
}
