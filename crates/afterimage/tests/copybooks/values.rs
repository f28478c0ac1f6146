//! GnuCOBOL writes records of random values. They must be read as those values, the values must be
//! written as the same bytes, and so must the records when they are read and written again.

use std::fs;

use rand::RngExt;
use rand::rngs::StdRng;

use crate::generator::{Generator, Kind, Node, Purpose, reference};
use crate::gnucobol::run_cobol;
use crate::support::{Afterimage, Folder};

const LAYOUTS: usize = 12;
const RECORDS_OF_EACH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum CodePage {
    Ebcdic,
    Ascii,
}

/// One occurrence of a field.
struct Slot<'a> {
    kind: &'a Kind,
    reference: String,
    /// As `nested=columns` names it.
    column: String,
}

fn add_slots<'a>(node: &'a Node, outer: &[usize], slots: &mut Vec<Slot<'a>>) {
    for occurrence in 1..=node.occurs.unwrap_or(1) {
        let subscripts =
            Vec::from_iter(outer.iter().copied().chain(node.occurs.and(Some(occurrence))));
        if let (Some(name), Kind::Text(_) | Kind::Number { .. }) = (&node.name, &node.kind) {
            let suffix = String::from_iter(subscripts.iter().map(|it| format!("_{it}")));
            let column = name.replace('-', "_") + &suffix;
            slots.push(Slot { kind: &node.kind, reference: reference(name, &subscripts), column });
        }
        node.members().iter().for_each(|member| add_slots(member, &subscripts, slots));
    }
}

/// The first record has each number at its largest, and the second has zeros.
fn value(kind: &Kind, record: usize, random: &mut StdRng) -> String {
    match *kind {
        Kind::Number { digits, scale, is_signed, .. } => {
            let mut digit = || match record {
                0 => '9',
                1 => '0',
                _ => random.random_range('0'..='9'),
            };
            let stored = String::from_iter((0..digits).map(|_| digit()));
            let (zeros, places) = ((-scale).max(0) as usize, scale.max(0) as usize);
            let padded = format!("{stored:0>places$}{}", "0".repeat(zeros));
            let (whole, fraction) = padded.split_at(padded.len() - places);
            let is_negative = is_signed && stored.contains(|it| it != '0') && random.random();
            let (sign, point) =
                (if is_negative { "-" } else { "" }, if places > 0 { "." } else { "" });
            format!("{sign}{:0>1}{point}{fraction}", whole.trim_start_matches('0'))
        }
        Kind::Text(length) => (0..length).map(|_| random.random_range('A'..='Z')).collect(),
        Kind::Group(_) | Kind::Other => unreachable!("it has no slot"),
    }
}

/// Statements that write the file `NAME.dat`, and the same records as CSV.
fn write_records(record: &Node, page: CodePage, random: &mut StdRng) -> (String, String) {
    let (name, mut slots) = (record.name.as_deref().unwrap(), Vec::new());
    add_slots(record, &[], &mut slots);
    let mut csv = vec![Vec::from_iter(slots.iter().map(|it| it.column.clone())).join(",")];
    let mut statements = format!("OPEN OUTPUT FILE-{name}\n");
    for number in 0..RECORDS_OF_EACH {
        let values = Vec::from_iter(slots.iter().map(|it| value(it.kind, number, random)));
        let blank = if page == CodePage::Ebcdic { "X'40'" } else { "SPACE" };
        statements += &format!("MOVE ALL {blank} TO {name}\n");
        for (Slot { kind, reference, .. }, value) in slots.iter().zip(&values) {
            // GnuCOBOL's MOVE of a zero never ends if the picture ends in P.
            statements += &match kind {
                Kind::Text(_) => format!("MOVE '{value}' TO {reference}\n"),
                _ => format!("COMPUTE {reference} =\n{value}\n"),
            };
            if page == CodePage::Ebcdic
                && matches!(kind, Kind::Text(_) | Kind::Number { is_zoned: true, .. })
            {
                statements += &format!("INSPECT {reference} (1:) CONVERTING PC TO HOST\n");
            }
        }
        statements += &format!("WRITE {name}\n");
        csv.push(values.join(","));
    }
    (statements + &format!("CLOSE FILE-{name}"), csv.join("\n"))
}

fn compare(seed: u64, page: CodePage) {
    let (folder, mut generator) = (Folder::new(), Generator::new(seed, Purpose::Values));
    let has_field =
        |record: &Node| record.members().iter().any(|it| matches!(it.kind, Kind::Number { .. }));
    let records = Vec::from_iter(
        std::iter::repeat_with(|| generator.record()).filter(has_field).take(LAYOUTS),
    );
    let names = Vec::from_iter(records.iter().filter_map(|record| record.name.as_deref()));
    let mut program = vec![
        "ENVIRONMENT DIVISION.
         CONFIGURATION SECTION.
         SPECIAL-NAMES.
         ALPHABET PC IS ASCII ALPHABET HOST IS EBCDIC.
         INPUT-OUTPUT SECTION.
         FILE-CONTROL."
            .to_owned(),
    ];
    program.extend(names.iter().map(|name| format!("SELECT FILE-{name} ASSIGN TO '{name}.dat'.")));
    program.push("DATA DIVISION.\nFILE SECTION.".to_owned());
    program.extend(names.iter().map(|name| format!("FD FILE-{name}. COPY {name}.")));
    program.push("PROCEDURE DIVISION.".to_owned());
    for (record, name) in records.iter().zip(&names) {
        folder.write(&format!("{name}.cpy"), generator.copybook(std::slice::from_ref(record)));
        let (statements, csv) = write_records(record, page, &mut generator.random);
        folder.write(&format!("{name}.csv"), csv);
        program.push(statements);
    }
    program.push("STOP RUN.".to_owned());
    run_cobol(
        &folder,
        &program,
        &[if page == CodePage::Ebcdic { "-fsign=EBCDIC" } else { "-fsign=ASCII" }],
    );
    names.iter().for_each(|name| compare_file(&folder, name, page, seed));
}

fn compare_file(folder: &Folder, name: &str, page: CodePage, seed: u64) {
    let path = |ending: &str| folder.path(&format!("{name}.{ending}"));
    let first_difference = |ending: &str| {
        let [ours, theirs] = [ending, "dat"].map(|it| fs::read(path(it)).unwrap());
        let mut pairs = (0..ours.len().max(theirs.len()))
            .map(|at| (at, ours.get(at).copied(), theirs.get(at).copied()));
        pairs.find(|(_, ours, theirs)| ours != theirs)
    };
    let lines = |ending: &str| {
        Vec::from_iter(folder.read(&format!("{name}.{ending}")).lines().map(str::to_owned))
    };
    let convert = |from: &str, to: &str, options: &[&str]| {
        let command =
            Afterimage::command(&["replicate", &path(from), &path(to), "--schema", &path("cpy")]);
        let command = command.set(if page == CodePage::Ebcdic {
            "cobol.code_page=037"
        } else {
            "cobol.code_page=ascii"
        });
        // GnuCOBOL's COMP-5 is in the byte order of this machine.
        let order = if cfg!(target_endian = "little") { "native" } else { "none" };
        command.set(&format!("cobol.little_endian={order}")).with(options).run().succeeds();
    };
    let context = format!("with seed {seed} and\n{}", lines("cpy").join("\n"));

    convert("dat", "read.csv", &["--from-format", "cobol", "--nested", "columns"]);
    let (read, expected) = (lines("read.csv"), lines("csv"));
    assert_eq!(read.len(), expected.len(), "reading {context}");
    for (ours, theirs) in read.iter().zip(&expected) {
        let mut cells = expected[0].split(',').zip(ours.split(',').zip(theirs.split(',')));
        assert!(
            ours == theirs,
            "{:?} in reading {context}",
            cells.find(|(_, pair)| pair.0 != pair.1)
        );
    }
    convert("csv", "written", &["--format", "cobol", "--nested", "columns"]);
    assert_eq!(first_difference("written"), None, "writing {context}");
    convert("dat", "copied", &["--from-format", "cobol", "--format", "cobol"]);
    assert_eq!(first_difference("copied"), None, "copying {context}");
}

#[test]
fn gnucobol_agrees_on_values_in_ebcdic() {
    crate::seeds().for_each(|seed| compare(2 * seed, CodePage::Ebcdic));
}

#[test]
fn gnucobol_agrees_on_values_in_ascii() {
    crate::seeds().for_each(|seed| compare(2 * seed + 1, CodePage::Ascii));
}
