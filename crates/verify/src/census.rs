//! The first reading: a sum of row hashes for each bucket of keys, in memory of a fixed size.

use std::sync::{Mutex, PoisonError};

use afterimage_model::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::sides::{Side, Sides, Sighting};
use crate::suspects::Suspects;

const BUCKETS: usize = 1 << 18;

pub(crate) struct Census {
    pub source_rows: u64,
    pub target_rows: u64,
    differs: Vec<bool>,
}

struct Sums {
    rows: u64,
    buckets: Vec<u64>,
}

impl Sums {
    fn add(&mut self, sighting: &Sighting) {
        let sum = &mut self.buckets[bucket(sighting)];
        (*sum, self.rows) = (sum.wrapping_add(sighting.hash), self.rows + 1);
    }
}

fn bucket(sighting: &Sighting) -> usize {
    xxh3_64(sighting.identity) as usize % BUCKETS
}

pub(crate) fn take(sides: Sides) -> Result<Census> {
    let [mut source, mut target] = [(); 2].map(|()| Sums { rows: 0, buckets: vec![0; BUCKETS] });
    let add = |sums: &mut Sums, sighting: Sighting| {
        sums.add(&sighting);
        Ok(())
    };
    sides.scan(&mut |it| add(&mut source, it), &mut |it| add(&mut target, it))?;
    let differs = source.buckets.iter().zip(&target.buckets).map(|(a, b)| a != b).collect();
    Ok(Census { source_rows: source.rows, target_rows: target.rows, differs })
}

impl Census {
    /// The second reading, if any bucket calls for one.
    pub fn suspects(&self, sides: Sides) -> Result<Option<Suspects>> {
        if !self.differs.contains(&true) {
            return Ok(None);
        }
        let suspects = Mutex::new(Suspects::new()?);
        let keep = |side, sighting: Sighting| {
            if !self.differs[bucket(&sighting)] {
                return Ok(());
            }
            suspects.lock().unwrap_or_else(PoisonError::into_inner).add(side, &sighting)
        };
        sides.scan(&mut |it| keep(Side::Source, it), &mut |it| keep(Side::Target, it))?;
        Ok(Some(suspects.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}
