//! An editor's `envFile`. Unlike a shell, an editor takes `$`, spaces and backslashes as they stand.

use indexmap::IndexMap;
use regex::{Captures, Regex};

pub fn variables(text: &str) -> IndexMap<String, String> {
    let line =
        r#"(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\n]*))"#;
    let variable = |found: Captures<'_>| {
        let value = match (found.get(2), found.get(3)) {
            (Some(quoted), _) => quoted.as_str().replace("\\n", "\n"),
            (_, Some(quoted)) => quoted.as_str().to_owned(),
            _ => found[4].trim_end().to_owned(),
        };
        (found[1].to_owned(), value)
    };
    Regex::new(line).expect("a valid pattern").captures_iter(text).map(variable).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_taken_as_they_stand() {
        let text =
            "# keys\nA=ab$cd\nexport B = a b # note\nC=C:\\Users\\new\nD=\"#1\\n2\"\nE='$x '\nF=\n";
        let values = Vec::from_iter(super::variables(text).into_values());
        assert_eq!(values, ["ab$cd", "a b", "C:\\Users\\new", "#1\n2", "$x ", ""]);
    }
}
