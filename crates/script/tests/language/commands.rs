//! What commands and options come to.

use afterimage_settings::Settings;

use crate::support::{assert_says, load, run, shown};

const RECORD: &str = "DESCRIPTION COBOL /+
       01 PAY-REC.
          05 PAY-NO PIC 9(4).
          05 PAID OCCURS 2.
             10 PAID-SUM PIC 9(4) COMP-3.
+/ AS PAY KEY IS PAY-NO;
DATASTORE pay.dat OF BINARY AS SRC DESCRIBED BY PAY;";

fn values<'a>(settings: &'a Settings, key: &str) -> Vec<&'a str> {
    let mut known =
        afterimage_formats::SETTINGS.iter().chain(afterimage_script::settings::SETTINGS);
    settings.list(known.find(|it| it.key == key).unwrap())
}

#[test]
fn options_and_datastores_stand_for_settings() {
    let script = format!(
        "COMMIT EVERY 500; RDBMS ODBC bank;
         OPTIONS AVRO COMPATIBLE NAMES, STRIP TRAILING SPACES, LOGICAL DECIMAL TYPE, MAX IN FLIGHT 9,
           NAMESPACE 'com.bank';
         {RECORD} DATASTORE out.txt OF DELIMITED AS OUT; PROCESS INTO OUT SELECT REPLICATE(OUT) FROM SRC;"
    );
    let (_, settings) = load(&script, &[], &[]).unwrap();
    for (key, value) in [
        ("sqdata.avro_names", "true"),
        ("sqdata.namespace", "com.bank"),
        ("char.padding", "trim"),
        ("from_format", "cobol"),
        ("format", "csv"),
    ] {
        assert_eq!(values(&settings, key), [value]);
    }
}

#[test]
fn invalid_adds_rules_before_those_that_are_given() {
    let invalid =
        "INVALID SRC.ALLCHAR SETSPACE; INVALID PAY.PAY-NO SET '-1'; INVALID PAID SETFZERO;";
    let process = "DATASTORE RDBMS OF RELATIONAL AS DB; CREATE PROC P AS SELECT {} FROM SRC;
        PROCESS INTO DB SELECT NORM(P, PAID, 'STOPINIT') FROM SRC;";
    let given = [("cobol.invalid", "PAY-NO=null")];
    let (_, settings) = load([RECORD, invalid, process].concat(), &[], &given).unwrap();
    assert_eq!(
        values(&settings, "cobol.invalid"),
        [
            "PAY_REC.PAID-SUM=blank",
            "type:text=space",
            "PAY_REC.PAY_NO=set:-1",
            "PAY_REC.PAID=zero",
            "PAY-NO=null"
        ]
    );
}

#[test]
fn an_inline_description_shows_its_mistake_at_the_scripts_line() {
    let script = format!("JOBNAME A;\n\n{}", RECORD.replace("COMP-3", "COMP-33"));
    assert_says(&load(&script, &[], &[]).err().unwrap(), &["test.sqd:7", "COMP-33"]);
}

#[test]
fn unquoted_db2_names_are_folded_only_on_request() {
    let ddl = "-- it's old\ncreate table payment (id int primary key, \"memo\" text default 'x')";
    let names = |pairs| {
        let script = "DESCRIPTION DB2SQL p.ddl AS P;";
        let (script, settings) = load(script, &[("p.ddl", ddl)], pairs).unwrap();
        let table = crate::support::send_update(script, &settings, "").unwrap().remove(0).table;
        format!("{} {} {}", table.name.table, table.columns[0].name, table.columns[1].name)
    };
    assert_eq!(names(&[]), "payment id memo");
    assert_eq!(names(&[("names.fold_db2", "true")]), "PAYMENT ID memo");
}

#[test]
fn a_field_of_the_source_can_be_given_another_type() {
    let script = "DESCRIPTION SQLDDL tables.sql AS PAYMENT; RETYPE PAYMENT.AMOUNT AS numeric(9,1);
        RETYPE id varchar(3);";
    assert_eq!(shown(&run(script).unwrap()), ["Update payment 6|99.0|- > 7|120.5|-"]);
}

#[test]
fn what_we_lack_is_refused_by_its_name_and_line() {
    let process = |body| {
        format!(
            "DATASTORE a OF UTSCDC AS S; DATASTORE b OF JSON AS T; PROCESS INTO T SELECT {body} FROM S"
        )
    };
    for (script, name) in [
        ("DESCRIPTION PLI a AS A".into(), "PLI"),
        ("DESCRIPTION XMLDTD /+ <!ELEMENT a> +/ AS A".into(), "XMLDTD"),
        ("DESCRIPTION SQLDDL tables.sql AS TOTAL ALIAS (a AS b)".into(), "ALIAS"),
        ("DATASTORE a OF IMSDB AS A".into(), "IMSDB"),
        ("DATASTORE a OF DELIMITED COLDEL(x'09') AS A".into(), "COLDEL"),
        ("DATASTORE a OF JSON AS A EXCEPTION B".into(), "EXCEPTION"),
        ("DATASTORE a OF JSON AS A FOR DELETE".into(), "DELETE"),
        ("DATASTORE a OF JSON AS A KEY IS B".into(), "KEY"),
        ("OPTIONS CDCOP('I','U','D'), ROTATE SIZE 5 M".into(), "ROTATE"),
        ("OPTIONS IGNORE NOMAPPING".into(), "IGNORE"),
        ("DATEFORMAT ISO".into(), "DATEFORMAT"),
        ("LABEL A 'b'".into(), "LABEL"),
        ("REPLICATE DB2 cdc://a/b TO JSON c".into(), "REPLICATE"),
        ("CREATE RDBMS CURSOR C FOR SELECT 1".into(), "CREATE RDBMS"),
        ("CREATE PROC P(A) AS SELECT {} FROM S".into(), "function PROC"),
        ("#IFDEF A".into(), "#IFDEF"),
        ("EXTTYPE A JULIAN".into(), "EXTTYPE"),
        ("RETYPE A 5".into(), "RETYPE"),
        ("INITIALIZE A SPACES".into(), "INITIALIZE"),
        ("INVALID A SETNULL".into(), "INVALID"),
        (process("*"), "SELECT *"),
        (process("WHILE 1 = 1 {}"), "WHILE"),
        (process("OUTMSG(CDCRAW(S))"), "CDCRAW"),
        (process("OUTMSG(GET_RAW_RECORD(S, AFTER))"), "GET_RAW_RECORD"),
        (process("OUTMSG(%01)"), "%00"),
        (process("STOP()"), "STOP"),
        (process("{}") + " WHERE A = 1", "WHERE"),
    ] {
        let error = run(format!("JOBNAME A;\n{script};")).expect_err(&script);
        let reason = error.message().lines().next().unwrap();
        assert!(
            ["test.sqd:2:", name, "is not supported"].iter().all(|it| reason.contains(it)),
            "{reason}"
        );
    }
}
