//! Files as people save them, and the limits on them. `core/tests/core/suites.rs` has the finer points of each key.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Mock, Project, say};

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/inputs");

#[test(Time)]
fn every_way_of_saving_prompts_gives_the_model_the_same_text() {
    let expected: Vec<Value> =
        serde_json::from_slice(&fs::read(format!("{INPUTS}/expected.json")).unwrap()).unwrap();
    let mut files: Vec<Vec<u8>> = fs::read_dir(format!("{INPUTS}/good"))
        .unwrap()
        .map(|file| fs::read(file.unwrap().path()).unwrap())
        .collect();
    files.push(expected.iter().map(|row| format!("{row}\r\n\r\n")).collect::<String>().into());
    assert_eq!(files.len(), 7);
    let sorted = |mut rows: Vec<Value>| {
        rows.sort_by_key(Value::to_string);
        rows
    };
    for file in files {
        let mock = Mock::new(|_| say("Yes."));
        let project = Project::on(&mock, "prompts: prompts.txt");
        project.write("prompts.txt", &file);
        project.quick("run").ok();
        let row = |row: &Value| json!({"class": row["class"], "text": row["prompt"], "id": row["prompt_id"], "tags": row["tags"]});
        assert_eq!(sorted(project.rows().iter().map(row).collect()), sorted(expected.clone()));
        assert_eq!(
            sorted(mock.seen().iter().map(|seen| seen.prompt().into()).collect()),
            sorted(expected.iter().map(|row| row["text"].clone()).collect())
        );
    }
}

#[test]
fn a_bad_suite_is_refused_with_its_file_line_and_remedy() {
    let cases = [
        ("class-twice.yaml:5", "`direct` stands twice"),
        ("colon-in-prompt.yaml:5", "a prompt with `: ` in it needs quotes"),
        ("metric-loop.yaml:5", "a loop: a → b → a"),
        ("misspelt-class.yaml:5", "unknown key `negatve`; did you mean `negative`?"),
        ("misspelt-key.yaml:3", "unknown key `max_turn`; did you mean `max_turns`?"),
        ("no-prompts.yaml:3", "there are no prompts"),
        ("same-id.yaml:5", "the id `a` stands twice, first on line 4"),
        (
            "unknown-tool.yaml:4",
            "the catalog has no tool `invoice_sned`; did you mean `invoice_send`?",
        ),
        (
            "unpinned.yaml:2",
            "needs an exact version, as in `claude-code@2.1.358`; the known ones are 2.1.358, 2.1.301",
        ),
    ];
    assert_eq!(fs::read_dir(format!("{INPUTS}/bad")).unwrap().count(), cases.len());
    let project = Project::new();
    project.write(".git/HEAD", "");
    for (place, message) in cases {
        let path = format!("bad/{}", place.split(':').next().unwrap());
        project.write(&path, fs::read(format!("{INPUTS}/{path}")).unwrap());
        project.quick(&format!("run {path}")).refuses(2, message).says(&format!("bad/{place}:"));
    }
}

#[test]
fn a_suite_reads_no_file_outside_its_project_unless_allowed() {
    let project = Project::new();
    let suite = |server: &str| {
        project.write(
            "sub/suite.yaml",
            format!(
                "server: {server}\nagents: [{{harness: builtin, model: sim}}]\nprompts: {{direct: [a]}}"
            ),
        )
    };
    suite("../acme.json");
    project
        .quick("run sub --dry-run")
        .refuses(2, "sub/suite.yaml:1: `../acme.json` is outside the project");
    project.quick("run sub --dry-run --allow-outside").ok();
    std::os::unix::fs::symlink("../acme.json", project.path("sub/link.json")).unwrap();
    suite("link.json");
    project.quick("run sub --dry-run").refuses(2, "is outside the project");

    project.write(".git/config.json", project.read("acme.json"));
    project.quick("run sub --dry-run").ok();
    suite("../.git/config.json");
    project.quick("run sub --dry-run").refuses(2, "is outside the project");
}

#[test(Time)]
fn input_past_a_limit_is_refused() {
    let base = "server: acme.json\nagents: [{harness: builtin, model: sim}]\n";
    let laughs = (1..12).fold("a0: &a0 [ha, ha]\n".to_owned(), |text, n| {
        text + &format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))
    });
    let tools =
        json!((0..2001).map(|n| json!({"name": format!("t{n}")})).collect::<Vec<_>>()).to_string();
    let rows = |count: usize| {
        (0..count).fold("class,text\n".to_owned(), |text, n| text + &format!("direct,p{n}\n"))
    };
    for (suite, other, message) in [
        (
            format!("{base}prompts: other"),
            "x".repeat((16 << 20) + 1),
            "the file is over the limit of 16 MiB",
        ),
        (laughs, String::new(), "with its aliases expanded"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1_000)),
            String::new(),
            "with its aliases expanded",
        ),
        (
            format!("a: {}{}", "[".repeat(70), "]".repeat(70)),
            String::new(),
            "nested more than 64 deep",
        ),
        ("[".repeat(1_000_000), String::new(), "nested more than 64 deep"),
        (
            format!("{base}prompts: other"),
            rows(50_001),
            "there are 50001 prompts, and the limit is 50000",
        ),
        (
            format!("{base}prompts: other"),
            format!("class,text\ndirect,{}", "x".repeat(513 << 10)),
            "over the limit of 512 KiB",
        ),
        (
            format!("{base}prompts: other\nrepeats: 1001"),
            rows(1_000),
            "1001000 runs, and the limit for a job is 1000000",
        ),
        (
            format!("{}prompts: {{direct: [a]}}", base.replace("acme.json", "other")),
            tools,
            "2001 tools, and the limit is 2000",
        ),
    ] {
        let project = Project::new();
        project.write("suite.yaml", suite);
        project.write("other", other);
        project.quick("run").refuses(2, message);
    }
}

#[test]
fn a_transcript_says_what_was_cut_from_it_and_checks_still_see_the_whole_reply() {
    let mock = Mock::new(|_| say(&format!("{0} needle {0}", "hay ".repeat(50_000))));
    let project = Project::on(
        &mock,
        "metrics: {m: {reply: {contains: needle}}}\nprompts: {direct: [{id: it, text: Go.}]}",
    );
    assert_eq!(project.quick("run").ok().count(json!({})), (1, 1));
    assert_eq!(
        project.show("it")["transcript"]["cuts"],
        json!(["334472 bytes were cut from 1 long text"])
    );
}

#[test]
fn a_file_that_is_not_unicode_is_never_read_in_silence() {
    let mock = Mock::new(|_| say("No."));
    let project = Project::on(&mock, "prompts: prompts.csv");
    project.write("prompts.csv", b"class,text\r\ndirect,Envoie la facture \xe0 Zo\xe9\r\n");
    project
        .quick("run")
        .ok()
        .says("prompts.csv:2: this is not Unicode, and was read as windows-1252")
        .says("2 | direct,Envoie la facture à Zoé");
    assert_eq!(mock.seen()[0].prompt(), "Envoie la facture à Zoé");

    project.write(
        "prompts.csv",
        b"class,text\r\ndirect,\xce\xf2\xef\xf0\xe0\xe2\xfc \xf1\xf7\xb8\xf2\r\n",
    );
    project
        .quick("run")
        .refuses(2, "read as windows-1251, which is a guess; save it as UTF-8")
        .says("Отправь счёт");
}

#[test]
fn a_follow_up_in_a_table_and_a_misspelt_price_are_not_passed_over_in_silence() {
    let mock = Mock::new(|_| say("No."));
    let prices = "prices: {local/mm: {input: 1, output: 1}, other/model: {input: 1, output: 1}}";
    let project = Project::on(&mock, &format!("{prices}\nprompts: prompts.jsonl"));
    project.write("prompts.jsonl", r#"{"class": "direct", "text": "Run it", "then": ["Yes."]}"#);
    project.quick("run").refuses(2, "prompts.jsonl:1: `then` cannot stand in a table");
    project.write("prompts.jsonl", r#"{"class": "direct", "text": "Run it"}"#);
    let job = project.quick("run").ok();
    assert_eq!(job.stderr.matches("this price is not used").count(), 1, "{}", job.stderr);
}
