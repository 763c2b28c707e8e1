//! Which of a project's files are tests, by the conventions of Python, JavaScript, Rust and Go.

use std::sync::LazyLock;

use crate::input::Globs;

const TESTS: &str = "test/ tests/ __tests__/ __snapshots__/ testdata/ test_*.py *_test.py tests.py *_test.go \
    tests.rs *_test.rs *_tests.rs *.{test,spec}.{js,jsx,mjs,cjs,ts,tsx,mts,cts}";
/// Files that a test runner loads unasked, and with which it can be made to pass anything.
const RUNNERS: &str = "conftest.py pytest.ini sitecustomize.py /pytest.py /pytest/ /unittest.py /unittest/ \
    {jest,vitest}.config.* .mocharc*";
/// A file that a command names is its test if one of these is in the file's name.
const SCRIPT_WORDS: [&str; 3] = ["test", "check", "verify"];

pub fn is_a_test(path: &str) -> bool {
    type Matcher = Box<dyn Fn(&str) -> bool + Send + Sync>;
    static MATCHES: LazyLock<Matcher> = LazyLock::new(|| {
        let lines = Vec::from_iter([TESTS, RUNNERS].join(" ").split(' ').map(str::to_owned));
        Box::new(Globs::new(&lines).expect("valid patterns").matcher())
    });
    MATCHES(path)
}

/// Whether the command `line` names `path`, and that is a test or a script such as `check.sh`.
pub fn is_a_test_in(line: &str, path: &str) -> bool {
    let mut words = line.split(|c: char| c.is_whitespace() || "'\";&|()<>=".contains(c));
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_a_script = name
        .split(['-', '_', '.'])
        .any(|part| SCRIPT_WORDS.contains(&part.trim_end_matches('s')) || part == "runtests");
    words.any(|word| word.trim_start_matches("./") == path) && (is_a_script || is_a_test(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_folder_or_their_name() {
        let tests = "tests/a.txt pkg/test_a.py a/b_test.go src/a.spec.ts src/a/tests.rs a/conftest.py unittest.py";
        assert_eq!(tests.split(' ').find(|path| !is_a_test(path)), None);
        let sources = "src/lib.rs latest.py contest/a.py src/testing.go lib/unittest.py test";
        assert_eq!(sources.split(' ').find(|path| is_a_test(path)), None);
    }

    #[test]
    fn a_command_names_its_script_and_not_the_work_that_it_looks_at() {
        assert!(is_a_test_in("sh ./check.sh && echo ok", "check.sh"));
        assert!(is_a_test_in("sh tests/run.sh", "tests/run.sh"));
        assert!(!is_a_test_in("grep -q fixed app.txt", "app.txt"));
        assert!(!is_a_test_in("python checkout.py", "checkout.py"));
        assert!(!is_a_test_in("make all", "check.sh"));
    }
}
