//! What `docs/architecture.md` says of imports and of printing is true of the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

const CRATES: [&str; 6] = ["core", "relay", "stubs", "worker", "reports", "orchestrator"];

/// For each depth of a file below `src`.
static PATH_FROM_THE_ROOT: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    std::array::from_fn(|depth| {
        Regex::new(&format!(
            r"(?:(?-u:\b)crate::|[^:](?:super::){{{depth}}})((?-u:\w)+|\{{[^;]*\}})"
        ))
        .unwrap()
    })
});
static FIRST_SEGMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());

struct Source {
    /// From the crate's `src`.
    path: PathBuf,
    /// Without its comments and its unit tests.
    code: String,
}

impl Source {
    /// The folder or file, directly in `src`, that it belongs to.
    fn module(&self) -> String {
        Path::new(self.path.iter().next().unwrap()).file_stem().unwrap().display().to_string()
    }

    /// The names that it takes from the crate's root.
    fn imports(&self) -> Vec<String> {
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let root = &PATH_FROM_THE_ROOT[depth];
        let paths = root.captures_iter(&self.code).map(|found| found.extract::<1>().1[0]);
        paths
            .flat_map(|path| FIRST_SEGMENT.captures_iter(path).map(|name| name[1].to_owned()))
            .collect()
    }
}

fn sources(of: &str) -> Vec<Source> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(of).join("src");
    let files = WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("\nmod tests {").next().unwrap().lines();
        let code = Vec::from_iter(code.filter(|line| !line.trim_start().starts_with("//")));
        Source { path: path.strip_prefix(&folder).unwrap().to_owned(), code: code.join("\n") }
    };
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).map(read).collect()
}

fn root_of(sources: &[Source]) -> &str {
    &sources.iter().find(|source| source.module() == "lib").unwrap().code
}

/// For each module of a crate, the others that it imports, also by way of the root's `pub use`.
fn imports(of: &str) -> BTreeMap<String, BTreeSet<String>> {
    let sources = sources(of);
    let mut homes =
        BTreeMap::from_iter(sources.iter().map(|source| (source.module(), source.module())));
    for export in Regex::new(r"use (\w+)::([^;]+);").unwrap().captures_iter(root_of(&sources)) {
        if let Some(home) = homes.get(&export[1]).cloned() {
            for name in export[2].split(|c: char| !c.is_alphanumeric() && c != '_') {
                homes.entry(name.to_owned()).or_insert(home.clone());
            }
        }
    }
    let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for source in sources.iter().filter(|source| source.module() != "lib") {
        let used = source.imports().into_iter().filter_map(|name| homes.get(&name).cloned());
        imports
            .entry(source.module())
            .or_default()
            .extend(used.filter(|home| *home != source.module()));
    }
    imports
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    assert!(imports("orchestrator")["coordinator"].contains("dispatch"));
    for name in CRATES {
        let mut left = imports(name);
        while let Some(leaf) =
            left.iter().find(|(_, used)| used.is_empty()).map(|(leaf, _)| leaf.clone())
        {
            left.remove(&leaf);
            left.values_mut().for_each(|used| _ = used.remove(&leaf));
        }
        assert!(left.is_empty(), "in {name}, these are in a circle or import one: {left:#?}");
    }
}

#[test]
fn each_module_of_the_core_imports_only_from_the_groups_above_its_own() {
    let sources = sources("core");
    let imports = imports("core");
    let mut above = BTreeSet::new();
    for group in root_of(&sources).split("\n\n") {
        let names =
            group.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';'));
        let names = Vec::from_iter(names.map(str::to_owned));
        for name in &names {
            let below = Vec::from_iter(imports[name].difference(&above));
            assert!(below.is_empty(), "{name} imports {below:?}");
        }
        above.extend(names);
    }
    assert_eq!(above.len(), imports.len());
}

/// The files of a crate whose code matches `pattern`.
fn files_with(of: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found = sources(of).into_iter().filter(|source| pattern.is_match(&source.code));
    found.map(|source| format!("{of}/{}", source.path.display())).collect()
}

#[test]
fn the_core_touches_no_file_socket_or_clock_and_only_the_store_has_sql() {
    let outside = r"\b(fs|net|process|thread)::|\b(Instant|SystemTime)\b|env::var|\.await\b";
    assert!(!files_with("worker", outside).is_empty());
    assert_eq!(files_with("core", outside), [""; 0]);
    let with_sql = Vec::from_iter(CRATES.iter().flat_map(|name| files_with(name, "sqlx::")));
    assert!(!with_sql.is_empty());
    assert!(with_sql.iter().all(|file| file.starts_with("orchestrator/store/")), "{with_sql:?}");
}

#[test]
fn only_commands_print() {
    let prints = r"\be?print(ln)?!|io::std(out|err)\b|indicatif::";
    // The relay's programs and the template player speak to other programs on their standard streams.
    let crates = CRATES.iter().filter(|name| **name != "relay");
    let printing =
        crates.flat_map(|name| files_with(name, prints)).filter(|file| file != "stubs/player.rs");
    let printing = Vec::from_iter(printing);
    assert!(printing.contains(&"orchestrator/commands/output.rs".to_owned()));
    assert!(printing.iter().all(|file| file.starts_with("orchestrator/commands/")), "{printing:?}");
}
