//! What every source that has transactions and tables must do, tried on each of them.

#[path = "../support/mod.rs"]
mod support;

/// Runs each of the named functions as one test for each kind of database.
macro_rules! on_every_database {
    ($($rule:ident),* $(,)?) => {
        mod postgres {
            $(#[test] fn $rule() { super::$rule(&crate::origin::Origin::postgres()) })*
        }
        mod mysql {
            $(#[test] fn $rule() { super::$rule(&crate::origin::Origin::mysql()) })*
        }
        mod sqlite {
            $(#[test] fn $rule() { super::$rule(&crate::origin::Origin::sqlite()) })*
        }
    };
}

/// The same, and for a trail too.
macro_rules! on_every_source {
    ($($rule:ident),* $(,)?) => {
        on_every_database!($($rule),*);
        mod trail {
            $(#[test] fn $rule() { super::$rule(&crate::origin::Origin::trail()) })*
        }
    };
}

mod definitions;
mod delivery;
mod key_ranges;
mod loads;
mod origin;
mod parallel_loads;
mod reloaded_targets;
mod resumed_loads;
