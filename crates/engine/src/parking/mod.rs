//! `--on-error park`: what cannot be delivered is kept in the target, in the same commit as the
//! checkpoint. It is a dead-letter queue, and each target's store for it is its *parking lot*.
//!
//! Each parked transaction, row or message is a numbered record of JSON [`Line`]s. A target stores
//! it in pieces, so that a record may be larger than memory, or than a broker's message.

mod journal;
mod later;
mod line;
mod parker;
mod recorder;
mod records;
mod refusal;
mod replay;

use std::fmt::{self, Display};
use std::str::FromStr;

use afterimage_model::{Change, Error, Result};
pub(crate) use later::{LaterChanges, NotingSink};
pub use line::{Heading, Subject};
pub(crate) use line::{Line, RawMessage, unparkable};
pub(crate) use parker::Parker;
pub use records::Records;
pub(crate) use refusal::{Refusal, RuleGuard, Whereabouts};
pub use replay::{Consent, Replayer};

use crate::Target;

/// Where a target keeps the pieces of parked records.
pub trait ParkingLot {
    /// Makes the table, topic or queue. Called after the claim, outside any transaction.
    fn prepare(&mut self) -> Result<()>;

    /// Adds a piece, or with `None` removes one, in the open target transaction.
    fn put(&mut self, key: PieceKey, text: Option<&str>) -> Result<()>;

    /// Told of each change that is parked, so that a reload does not take its row for one that the
    /// source lacks.
    fn spare_row(&mut self, _change: &Change) -> Result<()> {
        Ok(())
    }

    /// Visits the committed pieces in the order that they were put. A lot that cannot delete visits
    /// the removals too. It needs no claim.
    fn read(&mut self, visit: &mut Visitor) -> Result<()>;
}

pub type Visitor<'a> = dyn FnMut(PieceKey, Option<&str>) -> Result<()> + 'a;

/// Identifies a piece. As text, keys sort in the order that they were put.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PieceKey {
    record: u64,
    piece: u64,
}

impl Display for PieceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012}/{:08}", self.record, self.piece)
    }
}

impl FromStr for PieceKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(record, piece): (&str, &str)| {
            Some(Self { record: record.parse().ok()?, piece: piece.parse().ok()? })
        };
        text.split_once('/').and_then(parse).ok_or_else(|| {
            Error::new(format!("{text:?} lies among the parked transactions, and is not one"))
                .fix("delete it")
        })
    }
}

pub(crate) fn lot_of(target: &mut dyn Target) -> Result<&mut dyn ParkingLot> {
    let address = target.describe().address;
    target.parking_lot().ok_or_else(|| {
        Error::usage(format!("nothing can be parked in {address}"))
            .fix("use a database, a broker or a file as the target")
    })
}

/// A pipeline with parked records cannot be removed, because they exist nowhere else.
pub(crate) fn check_empty(target: &mut dyn Target) -> Result<()> {
    let Some(lot) = target.parking_lot() else { return Ok(()) };
    match Records::read(lot)?.numbers().len() {
        0 => Ok(()),
        count => Err(Error::new(format!("the pipeline has {count} parked, which would be lost"))
            .fix("use `afterimage parked replay` or `afterimage parked discard --all` first")),
    }
}
