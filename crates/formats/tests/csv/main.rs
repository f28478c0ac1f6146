//! CSV files as people save them, and as they get damaged.

mod damage;
mod round_trip;
mod saving;
mod support;
mod values;
