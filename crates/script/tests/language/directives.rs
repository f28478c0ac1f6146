//! `#INCLUDE` and `#DEFINE`.

use afterimage_formats::Schemas;
use afterimage_script::{Recipe, Rules};

use crate::support::{assert_says, load, process, run_among, user_data};

#[test]
fn a_file_is_included_wherever_a_line_may_stand() {
    let files = [
        ("arm.sqd", "\u{feff}WHEN 7 DO\r\n  #include 'say.sqd';\r\nEND -- no line end"),
        ("say.sqd", "CDC_SET_METADATA(user_data, '%(PREFIX)')"),
    ];
    let body = "CASE id\n#INCLUDE arm.sqd -- seven\nREPLICATE(FEED)\n/*\n#INCLUDE gone.sqd\n*/";
    assert_eq!(user_data(&run_among(&process(body), &files).unwrap()), "bank");
}

#[test]
fn a_star_in_a_url_hides_no_directive() {
    let script = "DATASTORE kafka://broker:9092/*/key OF JSON AS FEED;\n#INCLUDE rest.sqd\n";
    let rest =
        "DATASTORE cdc:///bank OF UTSCDC AS C; PROCESS INTO FEED SELECT REPLICATE(FEED) FROM C;";
    assert_eq!(run_among(script, &[("rest.sqd", rest)]).unwrap().len(), 1);
}

#[test]
fn an_error_names_the_included_file_and_its_line() {
    let files = [("a.sqd", "\n#INCLUDE b.sqd\nV = 'long'"), ("b.sqd", "\n\nV = %(PREFIX)x")];
    let error = run_among(&process("#INCLUDE a.sqd"), &files).unwrap_err();
    assert_says(&error, &["b.sqd:3:5", "3 | V = %(PREFIX)x", "no column bankx"]);
    let error = run_among(&process("#INCLUDE a.sqd"), &[files[0], ("b.sqd", "")]).unwrap_err();
    assert_says(&error, &["a.sqd:3:1", "holds 3 characters"]);
    let error =
        run_among(&process("#INCLUDE b.sqd\nV = 'long'"), &[("b.sqd", "\n\n\n")]).unwrap_err();
    assert_says(&error, &["test.sqd:3:1"]);
}

#[test]
fn cycles_and_growth_are_refused() {
    let refused = |script: &str, files: &[(&str, &str)], phrases: &[&str]| {
        assert_says(&run_among(script, files).unwrap_err(), phrases)
    };
    refused("#INCLUDE gone", &[], &["test.sqd:1:1", "cannot read gone"]);
    refused(
        "#INCLUDE a",
        &[("a", "#INCLUDE b"), ("b", "\n#INCLUDE a")],
        &["b:2:1", "a comes to include itself"],
    );
    for (length, times, phrase) in [(20, 1, "16 deep"), (15, 9, "10000 times")] {
        let text = |n| {
            if n == length { String::new() } else { format!("#INCLUDE {}\n", n + 1).repeat(times) }
        };
        let files = Vec::from_iter((0..=length).map(|n| (n.to_string(), text(n))));
        let files = Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_str())));
        refused("#INCLUDE 0", &files, &[phrase]);
    }
    refused(&format!("#DEFINE A x\n{}", "#DEFINE A %(A)%(A)\n".repeat(40)), &[], &["16 MiB"]);
}

#[test]
fn a_defined_name_stands_for_its_value_and_a_parameter_wins() {
    let defines = "#DEFINE LEAST 100 -- euros\n#DEFINE DESK = 'big';\n#DEFINE PREFIX shop\n";
    let body = "IF amount > LEAST CDC_SET_METADATA(user_data, STRING(DESK, ' DESK %(PREFIX)')) REPLICATE(FEED)";
    let sent = run_among(&(defines.to_owned() + &process(body)), &[]).unwrap();
    assert_eq!(user_data(&sent), "big DESK bank");

    let both = "#DEFINE MEMO 'x'\n".to_owned() + &process("IF memo = %(MEMO) REPLICATE(FEED)");
    assert_says(&run_among(&both, &[]).unwrap_err(), &["both as a word and as %(MEMO)"]);
}

#[test]
fn the_fingerprint_covers_an_included_file() {
    let fingerprint = |included| {
        let (script, settings) = load(process("#INCLUDE a"), &[("a", included)], &[]).unwrap();
        let recipe = Recipe::new(&settings, Rules::default(), Some(script), &Schemas::default());
        recipe.unwrap().unwrap().fingerprint().to_owned()
    };
    assert_ne!(fingerprint("IF id > 1 REPLICATE(FEED)"), fingerprint("IF id > 2 REPLICATE(FEED)"));
}
