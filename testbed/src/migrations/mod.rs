//! A schema campaign: seeded DML and DDL run against a source database while its pipeline is
//! killed and started again. The pipeline must never stop by itself, and its copy must end equal.
//!
//! A trial is one seed on one source. The seed fixes the statements, and what is done to the
//! pipeline between them. It cannot fix how far the pipeline has got by then.

mod application;
mod campaign;
mod column_type;
mod compare;
mod counts;
mod dialect;
mod generator;
mod model;
mod pipeline;
mod reloads;
mod steps;
mod trial;

pub use campaign::{Campaign, Outcome};
pub use counts::{Counts, CountsBySource};
