//! The first scan, which sums the hashes of the rows in each bucket of keys, in fixed memory.

use std::sync::{Mutex, PoisonError};

use afterimage_model::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::candidates::Candidates;
use crate::sides::{HashedRow, Side, Sides};

const BUCKETS: usize = 1 << 18;

pub(crate) struct Checksums {
    pub source_rows: u64,
    pub target_rows: u64,
    /// For each bucket, whether its two sums differ.
    differs: Vec<bool>,
}

struct Sums {
    rows: u64,
    buckets: Vec<u64>,
}

impl Sums {
    fn add(&mut self, hashed: &HashedRow) {
        let sum = &mut self.buckets[bucket(hashed)];
        (*sum, self.rows) = (sum.wrapping_add(hashed.hash), self.rows + 1);
    }
}

fn bucket(hashed: &HashedRow) -> usize {
    xxh3_64(hashed.identity) as usize % BUCKETS
}

impl Checksums {
    pub fn compute(sides: Sides) -> Result<Self> {
        let [mut source, mut target] =
            [(); 2].map(|()| Sums { rows: 0, buckets: vec![0; BUCKETS] });
        let add = |sums: &mut Sums, hashed: HashedRow| {
            sums.add(&hashed);
            Ok(())
        };
        sides.scan(&mut |it| add(&mut source, it), &mut |it| add(&mut target, it))?;
        let differs = source.buckets.iter().zip(&target.buckets).map(|(a, b)| a != b).collect();
        Ok(Self { source_rows: source.rows, target_rows: target.rows, differs })
    }

    /// The second scan, which collects the rows of the buckets that differ, if any do.
    pub fn candidates(&self, sides: Sides) -> Result<Option<Candidates>> {
        if !self.differs.contains(&true) {
            return Ok(None);
        }
        let candidates = Mutex::new(Candidates::new()?);
        let keep = |side, hashed: HashedRow| {
            if !self.differs[bucket(&hashed)] {
                return Ok(());
            }
            candidates.lock().unwrap_or_else(PoisonError::into_inner).add(side, &hashed)
        };
        sides.scan(&mut |it| keep(Side::Source, it), &mut |it| keep(Side::Target, it))?;
        Ok(Some(candidates.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }
}
