//! Reads from a script's text the command line that it gives a shell, since no stub sees that call.

use std::sync::LazyLock;

use regex::Regex;

const STRING: &str = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"#;

/// The command line in a shell call, or `None` if the script computes it. `arguments` is the rest
/// of `script`, from the start of that call's arguments.
pub(super) fn command(arguments: &str, script: &str) -> Option<String> {
    static GIVEN: LazyLock<Regex> = LazyLock::new(|| {
        let value = format!(r"(?<text>{STRING})|(?<variable>[\w$]+)");
        Regex::new(&format!(r#"(?s)\b(?<key>cmd|command)["']?\s*(?::\s*(?:{value})|[,}}])"#))
            .expect("a valid pattern")
    });
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?s)([\w$]+)\s*=\s*({STRING})")).expect("a valid pattern")
    });
    let given = GIVEN.captures(arguments.split("tools.").next()?)?;
    let assigned = || {
        let variable = given.name("variable").or(given.name("key"))?.as_str();
        let before = &script[..script.len().saturating_sub(arguments.len())];
        ASSIGNED.captures_iter(before).filter(|found| found[1] == *variable).last()?.get(2)
    };
    let literal = given.name("text").or_else(assigned)?.as_str();
    Some(serde_json::from_str(literal).unwrap_or_else(|_| literal[1..literal.len() - 1].to_owned()))
}

/// What the model was told of a script, if that says that it failed. Most APIs have no flag for that.
pub(super) fn failure(script: &super::Call) -> Option<&str> {
    let says_so = |seen: &&str| {
        ["error", "invalid", "validation", "failed"]
            .iter()
            .any(|word| seen.to_lowercase().contains(word))
    };
    script.seen.as_deref().filter(|seen| script.failed || says_so(seen))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_is_read_as_written_or_from_its_variable_and_a_computed_one_is_not_guessed() {
        for (script, line) in [
            (r#"run({cmd: "ls -l"})"#, Some("ls -l")),
            ("const cmd = 'uname'; run({cmd})", Some("uname")),
            ("let c = `a`; c = `b`; run({workdir: '/', command: c}); c = `z`", Some("b")),
            ("for (const cmd of list) run({cmd})", None),
        ] {
            let arguments = script.split_once("run(").unwrap().1;
            assert_eq!(super::command(arguments, script).as_deref(), line, "{script}");
        }
    }
}
