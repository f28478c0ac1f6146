//! GnuCOBOL and `--as layout` agree on where each item of random records lies.

use std::collections::HashMap;

use crate::generator::{Generator, Node, Purpose, reference};
use crate::gnucobol::{larger_redefines, run_cobol};
use crate::support::{Afterimage, Folder};

const RECORDS: usize = 150;

/// Adds statements that display the offset and the length of the first occurrence of each item.
fn measure(node: &Node, dimensions: usize, program: &mut Vec<String>) {
    let dimensions = dimensions + usize::from(node.occurs.is_some());
    if let Some(name) = &node.name {
        let item = reference(name, &vec![1; dimensions]);
        program.push(format!(
            "SET HERE TO ADDRESS OF {item}
             MOVE FUNCTION BYTE-LENGTH ({item}) TO EXTENT
             DISPLAY '{name}' WITH NO ADVANCING PERFORM SHOW"
        ));
    }
    node.members().iter().for_each(|member| measure(member, dimensions, program));
}

fn compare(seed: u64) {
    let (folder, mut generator) = (Folder::new(), Generator::new(seed, Purpose::Offsets));
    let records = Vec::from_iter((0..RECORDS).map(|_| generator.record()));
    let copybook = folder.write("RANDOM.cpy", generator.copybook(&records));
    let mut program = vec![
        "DATA DIVISION.
         WORKING-STORAGE SECTION.
         01 ORIGIN USAGE POINTER.
         01 ORIGIN-NUMBER REDEFINES ORIGIN PIC 9(18) COMP-5.
         01 HERE USAGE POINTER.
         01 HERE-NUMBER REDEFINES HERE PIC 9(18) COMP-5.
         01 DISTANCE PIC Z(8)9.
         01 EXTENT PIC Z(8)9.
         COPY RANDOM.
         PROCEDURE DIVISION."
            .to_owned(),
    ];
    for record in &records {
        program.extend(record.name.iter().map(|name| format!("SET ORIGIN TO ADDRESS OF {name}")));
        measure(record, 0, &mut program);
    }
    program.push(
        "STOP RUN.
         SHOW.
         COMPUTE DISTANCE = HERE-NUMBER - ORIGIN-NUMBER
         DISPLAY DISTANCE EXTENT."
            .to_owned(),
    );
    let judged = run_cobol(&folder, &program, &[larger_redefines()]);
    let judged: HashMap<_, _> =
        (judged.lines().map(|line| Vec::from_iter(line.split_whitespace())))
            .map(|words| (words[0], [words[1], words[2]]))
            .collect();

    let layout =
        Afterimage::command(&["schema", &copybook, "--as", "layout"]).run().succeeds().stdout;
    let mut compared = 0;
    for table in layout.split("\n\n") {
        // The fields come first, since they show the cause of a group's difference.
        let rows = table.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()));
        let mut rows = Vec::from_iter(rows.filter(|words| words[3] != "FILLER"));
        rows.sort_by_key(|words| words[3].starts_with(['R', 'G']));
        for words in rows {
            assert_eq!(judged[words[3]], words[..2], "{} with seed {seed} in\n{table}", words[3]);
            compared += 1;
        }
    }
    assert_eq!(compared, judged.len());
    assert!(compared > RECORDS * 5);
}

#[test]
fn gnucobol_agrees_on_every_offset_and_length() {
    crate::seeds().for_each(compare);
}
