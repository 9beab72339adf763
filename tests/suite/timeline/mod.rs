//! The gates on a clock that the test moves. Each test runs on the `memory` store and on Redis.

/// Makes two tests of each `async fn(Backend)`.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::timeline::world::Backend;

            #[tokio::test]
            async fn memory() {
                super::$test(Backend::Memory).await;
            }

            #[tokio::test]
            async fn redis() {
                super::$test(Backend::Redis).await;
            }
        }
    )+};
}

mod api;
mod devices;
mod formats;
mod interleavings;
mod ladder;
mod limits;
mod model;
mod outcomes;
mod overlaps;
mod world;
