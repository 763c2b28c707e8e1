//! The bundled harnesses. `images` in this crate's folder is a link, which `cargo package` follows.

use pickrate_core::harness::Manifest;
use pickrate_core::suite::{File, parse_manifest};

const MANIFESTS: [&str; 3] = [
    include_str!("../images/builtin/harness.yaml"),
    include_str!("../images/claude-code/harness.yaml"),
    include_str!("../images/codex/harness.yaml"),
];

pub fn bundled() -> Vec<Manifest> {
    let parse =
        |text: &str| parse_manifest(&File { name: "harness.yaml".into(), text: text.into() });
    MANIFESTS
        .into_iter()
        .map(|text| parse(text).expect("every test of a suite parses these"))
        .collect()
}
