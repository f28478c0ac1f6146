//! One test, on Artemis and on Classic.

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
