//! The bundled manifests without their programs: what each would be started with, and how its requests are read.
#![cfg(test)]

mod exchanges;
mod launch;

use pickrate_core::harness::Harness;
use pickrate_core::suite::harness_named;

fn harness(written: &str) -> Harness {
    harness_named(written, &pickrate_worker::harnesses::bundled()).unwrap()
}
