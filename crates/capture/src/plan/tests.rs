use afterimage_engine::{Checkpoint, KeyOwner};
use afterimage_model::ErrorKind;
use serde::{Deserialize, Serialize};

use super::*;
use crate::JoinPoint;
use crate::load::{Cursor, Mode, Progress};

#[derive(Clone, Serialize, Deserialize)]
struct Named {
    name: String,
}

impl JoinPoint for u64 {
    type Commit<'a> = u64;

    fn precedes(&self, commit: u64) -> bool {
        *self <= commit
    }
}

impl SourceTable for Named {
    const OWNER: KeyOwner = KeyOwner { name: "the test", version: 1 };
    type Position = u64;
    type JoinPoint = u64;
    type StoredPhase = Phase<u64>;

    fn name(&self) -> TableName {
        name(&self.name)
    }

    fn has_ordered_key(&self) -> bool {
        true
    }

    fn has_reached(position: &u64, other: &u64) -> bool {
        position >= other
    }
}

const PHASES: [&str; 6] = ["unknown", "waiting", "loading", "copied", "joining", "following"];
const CONDITIONS: [&str; 7] =
    ["missing", "sound", "deferred", "departed", "gap", "resumable", "unfollowable"];
const FLAGS: [&str; 8] =
    ["skip", "only", "reload", "accept", "afresh", "deselected", "later", "heal"];

fn name(table: &str) -> TableName {
    TableName::new("", table)
}

fn state(table: &str, phase: Phase<u64>) -> TableState<Named> {
    TableState { phase, table: Named { name: table.to_owned() } }
}

fn states(tables: &[(&str, &str)]) -> TableStates<Named> {
    let mut states = TableStates::default();
    for &(table, phase) in tables.iter().filter(|(_, phase)| *phase != "unknown") {
        let phase = match phase {
            "following" => Phase::Following(7),
            phase => serde_json::from_value(phase.into()).unwrap(),
        };
        states.insert(state(table, phase));
    }
    states
}

fn discovered(table: &str, condition: &str) -> Option<Discovered<Named>> {
    let gap = |resumed| Condition::Gap { cause: "it was tampered with".to_owned(), resumed };
    let condition = match condition {
        "missing" => return None,
        "sound" => Condition::Sound,
        "deferred" => Condition::Deferred,
        "departed" => Condition::Departed,
        "gap" => gap(None),
        "resumable" => gap(Some(state(table, Phase::Following(0)))),
        "unfollowable" => Condition::Unfollowable("it has another key".to_owned()),
        other => panic!("no condition is called {other}"),
    };
    Some(Discovered { name: name(table), condition })
}

fn request(tables: &TableSelection) -> Request<'_> {
    Request {
        tables,
        load: Load::Auto,
        reload: None,
        accepts_gaps: false,
        is_starting: true,
        has_position: true,
        healing: Healing::Declined,
        out_of_step: None,
    }
}

fn word(step: &Step<Named>) -> &'static str {
    match step {
        Step::Forget => "forget",
        Step::Drop => "drop",
        Step::Resume(_) => "resume",
        Step::Continue => "continue",
        Step::Reread => "reread",
        Step::Heal(_) => "heal",
        Step::Start(Phase::Waiting) => "load",
        Step::Start(Phase::Loading) => "clear and load",
        Step::Start(Phase::Joining) => "join",
        Step::Start(Phase::Copied | Phase::Following(_)) => panic!("only a snapshot ends a load"),
    }
}

/// The decision for one table, and whether it comes with a warning.
fn decide(phase: &str, condition: &str, flags: &[&str]) -> (&'static str, bool) {
    let has = |flag| flags.contains(&flag);
    let everything = TableSelection::default();
    let selection = TableSelection::new([if has("deselected") { "other" } else { "t" }]);
    let loads = [("only", Load::Only), ("skip", Load::Skip)];
    let request = Request {
        load: loads.into_iter().find(|(flag, _)| has(flag)).map_or(Load::Auto, |(_, load)| load),
        reload: has("reload").then_some(&everything),
        accepts_gaps: has("accept"),
        is_starting: !has("later"),
        has_position: !has("afresh"),
        healing: if has("heal") { Healing::Allowed } else { Healing::Declined },
        ..request(&selection)
    };
    let found = discovered("t", condition).filter(|_| !has("deselected"));
    match plan(&states(&[("t", phase)]), Vec::from_iter(found), request) {
        Ok(plan) => {
            assert!(plan.steps.len() <= 1 && plan.warnings.len() <= 1);
            (plan.steps.first().map_or("keep", |(_, step)| word(step)), !plan.warnings.is_empty())
        }
        Err(error) if error.kind() == ErrorKind::Gap => ("gap", false),
        Err(_) => ("refuse", false),
    }
}

#[test]
fn each_case_has_its_documented_outcome() {
    let cases: &[(&str, &str, &[&str], &str)] = &[
        ("unknown", "sound", &[], "load"),
        ("unknown", "sound", &["only"], "load"),
        ("unknown", "sound", &["reload"], "clear and load"),
        ("unknown", "deferred", &[], "keep"),
        ("unknown", "sound", &["deselected"], "keep"),
        ("waiting", "sound", &[], "load"),
        ("waiting", "missing", &[], "drop"),
        ("loading", "sound", &[], "clear and load"),
        ("loading", "sound", &["skip", "afresh"], "clear and load"),
        ("loading", "sound", &["only"], "clear and load"),
        ("loading", "missing", &[], "drop"),
        ("loading", "missing", &["only"], "drop"),
        ("loading", "departed", &[], "forget"),
        ("loading", "sound", &["deselected"], "forget"),
        ("copied", "sound", &[], "gap"),
        ("copied", "sound", &["skip"], "gap"),
        ("copied", "sound", &["only"], "keep"),
        ("copied", "sound", &["accept"], "join"),
        ("copied", "sound", &["reload"], "clear and load"),
        ("copied", "sound", &["only", "reload"], "clear and load"),
        ("copied", "missing", &[], "forget"),
        ("copied", "missing", &["only"], "keep"),
        ("copied", "missing", &["reload"], "drop"),
        ("copied", "missing", &["only", "reload"], "forget"),
        ("joining", "sound", &[], "gap"),
        ("joining", "sound", &["accept"], "join"),
        ("joining", "sound", &["later"], "join"),
        ("joining", "sound", &["only"], "keep"),
        ("joining", "missing", &[], "forget"),
        ("following", "sound", &[], "keep"),
        ("following", "sound", &["afresh"], "join"),
        ("following", "sound", &["reload"], "clear and load"),
        ("following", "sound", &["reload", "later"], "reread"),
        ("following", "gap", &["reload", "later"], "clear and load"),
        ("following", "sound", &["deselected"], "forget"),
        ("following", "sound", &["deselected", "reload"], "refuse"),
        ("following", "missing", &[], "keep"),
        ("following", "missing", &["afresh"], "forget"),
        ("following", "missing", &["reload"], "drop"),
        ("following", "departed", &[], "forget"),
        ("following", "departed", &["reload"], "forget"),
        ("following", "gap", &[], "gap"),
        ("following", "gap", &["only"], "keep"),
        ("following", "gap", &["accept"], "join"),
        ("following", "gap", &["reload"], "clear and load"),
        ("following", "resumable", &[], "gap"),
        ("following", "resumable", &["accept"], "resume"),
        ("following", "resumable", &["accept", "afresh"], "join"),
        ("following", "gap", &["heal"], "heal"),
        ("following", "resumable", &["heal", "accept"], "heal"),
        ("following", "unfollowable", &["heal"], "heal"),
        ("following", "unfollowable", &[], "refuse"),
        ("following", "unfollowable", &["accept"], "refuse"),
        ("following", "unfollowable", &["reload"], "clear and load"),
    ];
    for &(phase, condition, flags, expected) in cases {
        assert_eq!(decide(phase, condition, flags).0, expected, "{phase}, {condition}, {flags:?}");
    }
}

#[test]
fn no_combination_loses_changes_or_rows_unasked() {
    for bits in 0..1 << FLAGS.len() {
        let chosen = FLAGS.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1);
        let flags: Vec<_> = chosen.map(|(_, flag)| *flag).collect();
        let has = |flag| flags.contains(&flag);
        for (phase, condition) in PHASES.into_iter().flat_map(|p| CONDITIONS.map(|c| (p, c))) {
            let (decision, warns) = decide(phase, condition, &flags);
            let is_unfinished = matches!(phase, "waiting" | "loading");
            let is_safe = match decision {
                "load" => matches!(phase, "unknown" | "waiting"),
                "clear and load" => phase == "loading" || has("reload"),
                "drop" => {
                    condition == "missing" && (is_unfinished || (has("reload") && !has("only")))
                }
                "reread" => {
                    phase == "following"
                        && has("reload")
                        && has("later")
                        && !has("afresh")
                        && !has("only")
                }
                "heal" => phase == "following" && has("heal") && !has("only"),
                "forget" => warns,
                "resume" => has("accept") && warns && !has("afresh"),
                // Otherwise the gap was answered earlier: in this run's check of the log, or before.
                "join" if has("accept") && warns => !is_unfinished && !has("only"),
                "join" => {
                    (phase == "joining" && has("later")) || (phase == "following" && has("afresh"))
                }
                "gap" => !has("accept") && !has("reload") && !has("only"),
                "refuse" => condition == "unfollowable" || (has("reload") && has("deselected")),
                "keep" if phase == "unknown" => {
                    has("deselected") || matches!(condition, "missing" | "deferred" | "departed")
                }
                "keep" if is_unfinished => condition == "deferred" && !has("reload"),
                "keep" if has("only") => !is_unfinished && !has("reload"),
                "keep" => {
                    let is_whole = matches!(condition, "missing" | "sound" | "deferred");
                    phase == "following" && is_whole && !has("afresh") && !has("reload")
                }
                other => panic!("no decision is called {other}"),
            };
            assert!(is_safe, "{decision} for {phase}, {condition}, {flags:?}");
        }
    }
}

#[test]
fn an_unfinished_load_goes_on_only_where_its_rows_can_be_kept_up_to_date() {
    let everything = TableSelection::default();
    let (auto, only) = (request(&everything), Request { load: Load::Only, ..request(&everything) });
    for (phase, condition, request, expected) in [
        ("following", "sound", auto, None),
        ("following", "sound", only, Some("clear and load")),
        ("following", "sound", Request { has_position: false, ..auto }, Some("clear and load")),
        ("following", "gap", auto, Some("clear and load")),
        ("following", "missing", auto, Some("drop")),
        ("loading", "sound", only, Some("continue")),
        ("loading", "sound", auto, Some("clear and load")),
    ] {
        let mut states = states(&[("t", phase)]);
        states.set_load(&name("t"), Progress::new(Mode::Fill, Cursor::Start, 0, false));
        let plan = plan(&states, Vec::from_iter(discovered("t", condition)), request).unwrap();
        assert_eq!(
            plan.steps.first().map(|(_, step)| word(step)),
            expected,
            "{phase}, {condition}"
        );
    }
}

#[test]
fn a_doubt_outlasts_a_restart_and_is_healed_unless_its_table_is_deferred() {
    let (everything, mut checkpoint) = (TableSelection::default(), Checkpoint::default());
    let mut written = states(&[("t", "following")]);
    written.add_doubt(&name("t"), Doubt::definition("it has another key"));
    checkpoint.update(written.take_updates());
    let states = TableStates::<Named>::read(&checkpoint).unwrap();
    assert!(states.is_suspended(&name("t")));
    for (condition, expected) in [("sound", Some("heal")), ("deferred", None), ("missing", None)] {
        let found = Vec::from_iter(discovered("t", condition));
        let plan = plan(&states, found, request(&everything)).unwrap();
        assert_eq!(plan.steps.first().map(|(_, step)| word(step)), expected, "{condition}");
    }
}

#[test]
fn tables_leave_first_and_the_rest_keep_the_order_of_their_discovery() {
    let states = states(&[("child", "following"), ("lost", "loading"), ("other", "following")]);
    let found = ["parent", "other", "child"].map(|table| Discovered::sound(name(table)));
    let (everything, reload) = (TableSelection::default(), TableSelection::new(["chi*"]));
    let request = Request { reload: Some(&reload), ..request(&everything) };
    let plan = plan(&states, found.into(), request).unwrap();
    let steps: Vec<_> = plan.steps.iter().map(|(name, step)| (&*name.table, word(step))).collect();
    assert_eq!(steps, [("lost", "drop"), ("parent", "load"), ("child", "clear and load")]);
}

#[test]
fn a_reload_must_match_a_table_and_answers_only_its_own_gap() {
    let states = states(&[("a", "copied"), ("b", "copied")]);
    let everything = TableSelection::default();
    for (pattern, message) in [("c", "--reload c matches none"), ("a", "gap in b: it was copied")] {
        let found = ["a", "b"].map(|table| Discovered::sound(name(table)));
        let reload = TableSelection::new([pattern]);
        let request = Request { reload: Some(&reload), ..request(&everything) };
        let error = plan(&states, found.into(), request).err().unwrap();
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn only_a_followed_table_needs_changes_and_only_from_its_join_point() {
    let states = states(&PHASES.map(|phase| (phase, phase)));
    for (name, state) in states.iter() {
        assert_eq!([6, 7].map(|commit| state.needs(commit)), [false, name.table == "following"]);
    }
}

#[test]
fn states_come_back_from_the_checkpoint_and_only_changes_are_written() {
    let (mut written, mut checkpoint) = (states(&PHASES.map(|p| (p, p))), Checkpoint::default());
    checkpoint.update(written.take_updates());
    let joining =
        (r#"table/["","joining"]"#, r#"{"name":"joining","phase":"copied","is_joining":true}"#);
    assert!(checkpoint.entries().any(|entry| entry == joining));

    let mut read = TableStates::<Named>::read(&checkpoint).unwrap();
    assert!(read.values().map(|it| it.phase).eq(written.values().map(|it| it.phase)));
    read.remove(&name("copied"));
    read.edit(&name("waiting")).unwrap().phase = Phase::Following(9);
    let updates: Vec<_> = read.take_updates().map(|(_, value)| value).collect();
    assert_eq!(updates, [None, Some(r#"{"name":"waiting","phase":{"following":9}}"#.to_owned())]);
    assert!(!read.has_changes());
}
