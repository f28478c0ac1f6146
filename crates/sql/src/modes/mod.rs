//! The modes in which a table keeps its past: `soft_delete`, `history` and `log`.
//!
//! Such a table has the source's columns and then the mode's *stamps*. The [`Stamper`] adds them to
//! each table and change as it arrives, so that the rest of this crate binds, creates and batches
//! them like any other column.
//!
//! In the first two modes a row is *live* while the source has it, which is while its end stamp is
//! NULL. Whatever would delete a row from a mirror ends it instead, and whatever reads the table sees
//! only its live rows. [`versions`] has the rules for single changes. A log only ever gets inserts.

mod clock;
pub(crate) mod retirement;
mod stamper;
pub(crate) mod switch;
mod versions;

pub(crate) use stamper::Stamper;
