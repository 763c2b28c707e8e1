//! Looks up the tools and arguments that a suite names, across its variants.

use super::Variant;
use crate::input::matcher::Fields;
use crate::server::catalog::Tool;
use crate::text;

/// The name that checks use for the tool which some variant calls `name`.
pub(super) fn known_as<'a>(variants: &'a [Variant], name: &'a str) -> Option<&'a str> {
    let serving = || variants.iter().find(|variant| variant.server.catalog.tool(name).is_some());
    match variants.iter().any(|variant| variant.serves(name)) {
        true => Some(name),
        false => serving().map(|variant| variant.control_name(name)),
    }
}

pub(crate) fn no_such_tool<'a>(
    within: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    format!("{within} has no tool `{}`; {}", text::brief(name, 100), text::suggest(name, known))
}

/// The names of the parameters that any of `tools` has, in any variant.
pub(super) fn arguments_of<'a>(tools: &[&str], variants: &'a [Variant]) -> Vec<&'a str> {
    let served = variants.iter().flat_map(|variant| {
        variant
            .server
            .catalog
            .tools
            .iter()
            .filter(|tool| tools.contains(&variant.control_name(tool.name())))
    });
    let names: indexmap::IndexSet<&str> =
        served.flat_map(Tool::parameters).map(|(name, _)| name.as_str()).collect();
    names.into_iter().collect()
}

/// Refuses a pattern on an argument that none of `tools` has, since it would never match.
pub(super) fn check_arguments(
    wanted: &Fields,
    tools: &[&str],
    variants: &[Variant],
) -> Result<(), String> {
    let known = arguments_of(tools, variants);
    match wanted.keys().find(|name| !known.is_empty() && !known.contains(&name.as_str())) {
        Some(name) => Err(format!(
            "`{}` has no argument `{name}`; {}",
            tools.join("` or `"),
            text::suggest(name, known)
        )),
        None => Ok(()),
    }
}
