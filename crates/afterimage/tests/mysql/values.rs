//! The values that readers of the log are known to get wrong.

use crate::fixtures::{Pair, Store};
use crate::support::rows;

/// The row must reach PostgreSQL as `expected`, both by the load and by the log.
#[track_caller]
fn assert_arrives(columns: &str, values: &str, expected: &str) {
    let insert = format!("SET sql_mode = ''; INSERT INTO t VALUES ({values})");
    let setup = format!("CREATE TABLE t ({columns}); {insert}");
    let pair = Pair::between(Store::mysql(), Store::postgres(), &setup).loaded();
    pair.source.execute(&insert);
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT * FROM t"), rows(&[expected; 2]));
}

#[test]
fn integers_keep_their_sign() {
    assert_arrives(
        "a tinyint unsigned, b mediumint unsigned, c int unsigned, d bigint unsigned, e mediumint",
        "200, 9000000, 4000000000, 18446744073709551615, -5",
        "200|9000000|4000000000|18446744073709551615|-5",
    );
}

#[test]
fn enums_and_sets_are_labels() {
    let [one, many] = ["enum('2','1','it''s','a,b')", "set('x','y','z')"];
    assert_arrives(
        &format!("a {one}, b {one}, c {one}, d {one}, e {many}, f {many}"),
        "'1', 'it''s', 'a,b', 'invalid', 'z,x', ''",
        "1|it's|a,b||x,z|",
    );
}

#[test]
fn text_is_read_in_its_own_character_set() {
    assert_arrives(
        "a text CHARSET latin1, b varchar(5) CHARSET gbk, c char(5) CHARSET ucs2, d text",
        "'€é', '山水', 'Ωz', '🚲'",
        "€é|山水|Ωz|🚲",
    );
}

#[test]
fn dates_outside_the_calendar_are_kept_refused_or_null() {
    const INSERT: &str =
        "SET sql_mode = ''; INSERT INTO t VALUES ('0000-00-00', '2019-00-09', 0, 0)";
    let setup = format!("CREATE TABLE t (a date NOT NULL, b date, c year, d datetime); {INSERT}");
    for target in [Store::sqlite(), Store::mysql()] {
        let pair = Pair::between(Store::mysql(), target, &setup).loaded();
        pair.source.execute(INSERT);
        pair.pipeline.catch_up();
        let kept = "0000-00-00|2019-00-09|0|0000-00-00 00:00:00";
        assert_eq!(pair.target.rows("SELECT * FROM t"), rows(&[kept; 2]));
    }

    let pair = Pair::between(Store::mysql(), Store::postgres(), &setup);
    pair.pipeline.refuses(&["0000-00-00"]).says("mysql.zero_dates=null");
    let pipeline = pair.pipeline.set("mysql.zero_dates=null");
    pipeline.catch_up();
    pair.source.execute(INSERT);
    pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT * FROM t"), rows(&["NULL|NULL|0|NULL"; 2]));
}

#[test]
fn odd_names_and_hidden_columns_are_carried() {
    let pair = Pair::between(
        Store::mysql(),
        Store::mysql(),
        "CREATE TABLE `a``; DROP --é` (`select` int PRIMARY KEY, `it's ?` int INVISIBLE,
            twice int AS (`select` * 2) VIRTUAL, next int AS (`select` + 1) STORED)",
    );
    let insert = |id| format!("INSERT INTO `a``; DROP --é` (`select`, `it's ?`) VALUES ({id}, 7)");
    pair.source.execute(&insert(1));
    pair.pipeline.catch_up().says("leaving out the virtual columns twice");
    pair.source.execute(&insert(2));
    pair.pipeline.catch_up();
    assert_eq!(pair.target.rows("SELECT * FROM `a``; DROP --é`"), rows(&["1|7|2", "2|7|3"]));
}
