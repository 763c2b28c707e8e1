//! The programs that a command line runs, near enough to name them in a report.

/// Words that stand before a program, and are not the one that does the work.
const PREFIXES: &[&str] = &[
    "!", "{", "command", "do", "elif", "else", "env", "exec", "if", "nohup", "sudo", "then",
    "time", "until", "while", "xargs",
];
/// Commands that do no work of their own.
const SHELL_SYNTAX: &[&str] =
    &["[", "[[", "}", "case", "cd", "done", "esac", "export", "fi", "for", "set", "true"];

pub fn programs(line: &str) -> Vec<String> {
    let line = ["bash -lc ", "bash -c ", "sh -c "]
        .into_iter()
        .find_map(|shell| Some(line.strip_prefix(shell)?.trim_matches(['\'', '"'])))
        .unwrap_or(line);
    // What follows a here-document's mark is data.
    let line = line.split("<<").next().unwrap_or_default();
    let commands = unquoted(line).replace(">&", ">").replace("&>", ">");
    let program = |command: &str| {
        let mut words = command.split_whitespace();
        let word = words.find(|word| {
            !PREFIXES.contains(word) && !word.contains('=') && !word.starts_with('-')
        })?;
        let name = word.rsplit('/').next()?;
        let is_name = name.starts_with(char::is_alphanumeric) && name.len() <= 64;
        (is_name && !SHELL_SYNTAX.contains(&name)).then(|| name.to_owned())
    };
    commands
        .split(['|', '&', ';', '\n', '(', '`'])
        .filter_map(|part| program(part.split(')').next()?))
        .collect()
}

/// Removes quoted and escaped text from `line`, since a `|` or a `;` there starts no command.
fn unquoted(line: &str) -> String {
    let mut kept = String::new();
    let mut quote = None;
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => kept.push(c),
            (Some(open), _) => quote = quote.filter(|_| open != c),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn programs_are_named_without_their_arguments_or_the_shells_own_words() {
        for (line, programs) in [
            ("cd src && FOO=1 /usr/bin/git log 2>&1 | head -n 3", "git head"),
            (r#"rg "a|b;c" 'it\' ; echo $(date)"#, "rg echo date"),
            ("bash -lc 'for f in *.c; do sudo -E wc $f; done'", "wc"),
            ("python3 - <<EOF\nimport os\nEOF", "python3"),
            ("find . \\\n  -exec ls {} \\;", "find"),
            ("", ""),
        ] {
            assert_eq!(super::programs(line).join(" "), programs, "{line}");
        }
    }
}
