//! Long random histories end as they do in a map, however their changes are regrouped.

use std::collections::BTreeMap;

use afterimage_model::Event;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::bench::{Bench, commit};
use crate::events::{INT, Source, TEXT};

on_every_database![a_random_history_ends_as_in_a_map, any_number_of_shapes_can_be_applied];

const VALUES: [&str; 8] = ["~", "", "NULL", "\\N", "a\tb\r\nc", "\"{x,y}\\", "\\.", " é🚲 "];

struct Model {
    source: Source,
    rows: BTreeMap<u32, [&'static str; 2]>,
}

impl Model {
    /// A change that the source could have made, or if `repeats`, one that a feed might resend.
    fn change(&mut self, random: &mut StdRng, repeats: bool) -> Event {
        let [id, new_id] = [(); 2].map(|()| random.random_range(0..300));
        let [a, b] = [(); 2].map(|()| VALUES[random.random_range(0..VALUES.len())]);
        let (t, key) = (&self.source, id.to_string());
        match (self.rows.remove(&id), random.random_range(0..200)) {
            (None, 0..20) if repeats => t.delete(&key),
            (Some(_), 0..50) => t.delete(&key),
            (Some(row), 50) if !self.rows.contains_key(&new_id) => {
                self.rows.insert(new_id, row);
                t.update(&key, &new_id.to_string())
            }
            (Some([_, old_b]), 51..120) => {
                self.rows.insert(id, [a, old_b]);
                t.update(&key, &format!("_|{a}"))
            }
            (old, _) => {
                self.rows.insert(id, [a, b]);
                let row = format!("{id}|{a}|{b}");
                if old.is_some() && !repeats { t.whole_update("_", &row) } else { t.insert(&row) }
            }
        }
    }

    fn sorted_rows(&self) -> Vec<String> {
        let mut rows: Vec<_> =
            self.rows.iter().map(|(id, [a, b])| format!("{id}|{a}|{b}")).collect();
        rows.sort();
        rows
    }
}

fn a_random_history_ends_as_in_a_map(bench: &Bench) {
    let (mut random, mut target) = (StdRng::seed_from_u64(1), bench.claimed(&[]));
    let names = ["one", "two"];
    let mut models = names.map(|name| Model {
        source: Source::new(name, &[("*id", INT), ("a", TEXT), ("b", TEXT)]),
        rows: BTreeMap::new(),
    });
    for round in 0..12 {
        let repeats = round % 6 == 5;
        let events: Vec<_> = (0..[1500, 400, 3][round % 3] + usize::from(repeats) * 300)
            .map(|_| models[random.random_range(0..2)].change(&mut random, repeats))
            .collect();
        let counts = commit(&mut *target, &events).unwrap();
        assert_eq!(counts.is_empty(), !repeats, "round {round}");
        for (name, model) in names.iter().zip(&models) {
            assert_eq!(bench.table(name), model.sorted_rows(), "round {round}");
        }
    }
}

fn any_number_of_shapes_can_be_applied(bench: &Bench) {
    let t = Source::untyped("wide", &["*id", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);
    let row = |id: u32, absent: &str| {
        let cells = (0..10).map(|bit| if id >> bit & 1 == 1 { "x" } else { absent });
        format!("{id}|{}", cells.collect::<Vec<_>>().join("|"))
    };
    bench.apply(&(0..1024).map(|id| t.insert(&row(id, "_"))).collect::<Vec<_>>());
    let mut expected: Vec<_> = (0..1024).map(|id| row(id, "~")).collect();
    expected.sort();
    assert_eq!(bench.table("wide"), expected);
}
