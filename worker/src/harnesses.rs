//! The bundled harnesses. `images` in this crate's folder is a link, which `cargo package` follows.

use pickrate_core::harness::Manifest;
use pickrate_core::input::File;
use pickrate_core::suite::parse_manifest;

const MANIFESTS: [&str; 11] = [
    include_str!("../images/builtin/harness.yaml"),
    include_str!("../images/claude-code/harness.yaml"),
    include_str!("../images/codex/harness.yaml"),
    include_str!("../images/mistral-vibe/harness.yaml"),
    include_str!("../images/opencode-2/harness.yaml"),
    include_str!("../images/opencode-1/harness.yaml"),
    include_str!("../images/gemini-cli/harness.yaml"),
    include_str!("../images/pi/harness.yaml"),
    include_str!("../images/grok-build/harness.yaml"),
    include_str!("../images/cline/harness.yaml"),
    include_str!("../images/copilot-cli/harness.yaml"),
];

/// The harnesses whose real programs pass the conformance test in this project's CI. A test keeps this list in step
/// with the ones that CI runs.
pub const RUN_IN_CI: [&str; 15] = [
    "builtin",
    "claude-code@2.1.358",
    "claude-code@2.1.301",
    "claude-code@2.1.296",
    "codex@0.169.0",
    "codex@0.161.0",
    "codex@0.177.3",
    "mistral-vibe@3.0.2",
    "opencode@2.2.5",
    "opencode@1.19.5",
    "gemini-cli@0.72.0",
    "pi@1.10.0",
    "grok-build@1.0.41",
    "cline@3.0.76",
    "copilot-cli@1.0.102",
];

pub fn bundled() -> Vec<Manifest> {
    let parse = |text: &str| parse_manifest(&File::new("harness.yaml", text));
    MANIFESTS
        .into_iter()
        .map(|text| parse(text).expect("every test of a suite parses these"))
        .collect()
}
