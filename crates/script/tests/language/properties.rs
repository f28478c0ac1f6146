//! Whatever the text, it runs or is refused with a remedy.

use afterimage_model::{Change, Result};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::{evaluate, process, run, run_with_rules};

const WORDS: &str = "IF ELSE CASE WHEN OTHERWISE FROM SELECT AND OR NOT IN IS NULL AS OF ( ) { } , ; . \
    = <> + - * / @BEFORE ' \" /* */ -- %( %(PREFIX) \u{feff} é 0 1.5 'a' id amount V TOTAL FEED \
    REPLICATE(FEED) APPLY CALLPROC LEFT OPTIONS METADATA DECLARE DESCRIPTION DATASTORE KEY GROUP \
    LIKE ESCAPE BETWEEN DO END NORM AUTOMAP CLEAR_RECORD REMAP INITIALIZE RETYPE /+ +/ \n#INCLUDE \n#DEFINE";
const OPERANDS: &str = "id amount memo amount@BEFORE V NULL TRUE 0 1 -1 2.5 99999999999 '' 'é🚲' \
    'NaN' '1e40' '%Y' '%' '2025-03-14' 'infinity' 'FFFFFFFFFFFFFFFFFF' CDCTSTMP() CDCSTCK()";
const FUNCTIONS: &str = "LEFT RIGHT SUBSTR STRING TRIM TRANSLATE C2X X2C ABS STORECLOCK UPPER LENGTH \
    INDEXOF ADD LPAD RPAD ROUND COALESCE IIF TO_NUMBER TO_BOOLEAN TO_DATE TO_TIMESTAMP HASH";
const BODY: &str = "IF amount > 0 { TOTAL.CODE = LEFT(STRING('é', id), 2) } ELSE TOTAL.CODE = NULL
    CASE V WHEN 'abc', 'd' TOTAL.AMOUNT = -id * 2 OTHERWISE { OUTMSG(V) } APPLY(FEED, TOTAL)";

fn one_of(words: &'static str) -> impl Strategy<Value = String> {
    select(words.split(' ').collect::<Vec<_>>()).prop_map(String::from)
}

fn expression() -> impl Strategy<Value = String> {
    one_of(OPERANDS).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            (one_of(FUNCTIONS), vec(inner.clone(), 1..=3))
                .prop_map(|(name, arguments)| format!("{name}({})", arguments.join(", "))),
            (inner.clone(), one_of("+ - * / = < AND OR LIKE"), inner)
                .prop_map(|(left, sign, right)| format!("({left} {sign} {right})")),
        ]
    })
}

fn assert_explained(outcome: Result<Vec<Change>>) {
    if let Err(error) = outcome {
        assert!(error.message().contains("test.") && error.remedy().is_some(), "{error:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1973),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_or_text(bytes in vec(any::<u8>(), 0..40), text in "\\PC{0,40}") {
        assert_explained(run(bytes));
        assert_explained(run(process(&text)));
    }

    #[test]
    fn any_words_of_the_language(words in vec(one_of(WORDS), 0..12), gap in "[ \r\n]?") {
        let text = words.join(&gap);
        assert_explained(run(&text));
        assert_explained(run(process(&text)));
        let rule = format!("[[rules]]\ntable = 'payment'\nfilter = {}", toml::Value::from(text));
        assert_explained(run_with_rules(b"", &rule));
    }

    #[test]
    fn a_sound_script_with_any_part_replaced(at: Index, length in 0..12_usize, word in one_of(WORDS)) {
        let mut script: Vec<_> = process(BODY).chars().collect();
        let start = at.index(script.len());
        script.splice(start..script.len().min(start + length), word.chars());
        assert_explained(run(String::from_iter(script)));
    }

    #[test]
    fn any_expression(expression in expression()) {
        assert_explained(run(process(&format!("memo = {expression} REPLICATE(FEED)"))));
    }

    #[test]
    fn decimals_compare_and_add_as_whole_numbers_do(a in -2000..2000_i32, b in -200..200_i32) {
        let spell = |number: i32, unit: i32, width: usize| {
            let sign = if number < 0 { "-" } else { "" };
            format!("{sign}{}.{:0width$}", number.abs() / unit, number.abs() % unit)
        };
        let (x, y) = (spell(a, 100, 2), spell(b, 10, 1));
        let expected = format!("{} {}", a < b * 10, spell(a + b * 10, 100, 2));
        prop_assert_eq!(evaluate(&format!("STRING({x} < {y}, ' ', {x} + {y})")), Some(expected));
    }
}
