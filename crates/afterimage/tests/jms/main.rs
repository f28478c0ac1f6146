//! JMS as a source and a target, on both brokers, judged by their own Java clients.

#[path = "../support/mod.rs"]
mod support;

/// Runs each of a module's functions as a test on each broker.
macro_rules! on_both_brokers {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn artemis() {
                super::$test(super::Broker::Artemis);
            }

            #[test]
            fn classic() {
                super::$test(super::Broker::Classic);
            }
        }
    )+};
}

mod connecting;
mod crashes;
mod fixtures;
mod receiving;
mod sending;
