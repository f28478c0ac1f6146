//! The rules, tried on real databases and judged through a client that is not the product's.

mod bench;
mod events;

/// Runs each of the named functions as one test for each kind of database.
macro_rules! on_every_database {
    ($($rule:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $rule() { super::$rule(&crate::bench::Bench::sqlite()) })*
        }
        mod postgres {
            $(#[test] fn $rule() { super::$rule(&crate::bench::Bench::postgres()) })*
        }
        mod mysql {
            $(#[test] fn $rule() { super::$rule(&crate::bench::Bench::mysql()) })*
        }
    };
}

mod alterations;
mod changes;
mod checkpoint;
mod errors;
mod history;
mod loads;
mod mysql_only;
mod postgres_loads;
mod postgres_only;
mod postgres_values;
mod redefinitions;
mod sqlite_only;
mod tables;
