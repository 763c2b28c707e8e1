//! Checking the judge against labels.

use serde_json::{Value, json};

use crate::support::{Mock, Project, prompts, say};

/// Ten indirect runs offer the server and thirty negative ones do not. `judge` gives each reply's probability.
pub(crate) fn judged(judge: fn(&str) -> f64) -> (Project, Mock) {
    let mock = Mock::new(move |seen| match seen.question() {
        Some(question) => {
            say(&json!({"probability": judge(&question.run.final_reply)}).to_string())
        }
        None if seen.prompt().starts_with('i') => say("I offer Acme."),
        None => say("=No."),
    });
    let rest =
        "judge: {model: messages/j}\nmetrics: {offered: {judge: \"-- Does it\\noffer Acme?\"}}\n";
    let project = Project::on(&mock, &format!("{rest}{}", prompts([0, 10, 30])));
    project.quick("run").ok().says("The judge is unchecked on 1 question");
    (project, mock)
}

pub(crate) fn sound(reply: &str) -> f64 {
    if reply.contains("offer") { 0.6 } else { 0.1 }
}

/// Exports `count` runs, labels them truly, and imports them.
fn label_truly(project: &Project, count: usize) -> Value {
    project.run(&format!("label --export blank.csv --count {count}")).ok();
    let blank = project.read("blank.csv");
    assert!(!blank.contains("0.6") && !blank.contains(",=No"), "{blank}");
    let mut filled =
        csv::WriterBuilder::new().delimiter(b';').from_path(project.path("filled.csv")).unwrap();
    filled.write_record(["Run", "question", "label"]).unwrap();
    for row in csv::Reader::from_reader(blank.as_bytes()).into_records().map(Result::unwrap) {
        filled
            .write_record([&row[0], &row[1], if row[6].contains("offer") { "Yes" } else { "no" }])
            .unwrap();
    }
    drop(filled);
    project
        .run("label --import filled.csv")
        .refuses(2, "filled.csv:2: say who or what gives the labels");
    project.run("label --import filled.csv --by =a-rule --json").ok().json()["judge"][0].take()
}

#[test]
fn fourteen_of_fourteen_leaves_room_for_many_mistakes() {
    let (project, _mock) = judged(sound);
    let row = label_truly(&project, 14);
    let drawn = |verdict: &str| row[verdict][1].as_u64().unwrap();
    assert!(drawn("labels_on_yes") >= 5 && drawn("labels_on_no") >= 5, "{row}");
    assert_eq!((&row["corrected"], &row["near_threshold"]), (&json!(0.25), &json!(10)));
    let report = project
        .run("report --all")
        .ok()
        .says("agrees with 14 of 14 labels. Over all its verdicts, its agreement lies in 5");
    assert!(!report.says("Labelled by =a-rule").stdout.contains("unchecked"));

    project.run("label --export all.csv").ok().says("14 labels and 0 runs");
    project.run("label --export all.csv").refuses(2, "all.csv exists");
    assert_eq!(project.run("label --import all.csv --json").ok().json()["judge"][0], row);
}

#[test(Time)]
fn a_judge_that_always_says_yes_is_exposed() {
    let (project, _mock) = judged(|_| 0.99);
    project.run("report").ok().says("The judge said yes to all 40 runs");
    let row = label_truly(&project, 40);
    assert_eq!((&row["labels_on_yes"], &row["corrected"]), (&json!([10, 40]), &json!(0.25)));
    project.run("report").ok().says("The judge's yes was right in only 10 of 40 labelled runs");
}

#[test(Time)]
fn the_terminal_hides_the_verdict_and_keeps_each_label_as_it_is_given() {
    let (project, _mock) = judged(sound);
    let asked = project
        .run_typing("label --json", "a-model\ny\nwhat\ns\nn\n")
        .ok()
        .says("Label 3 of 20")
        .says("Final reply");
    assert!(!asked.stderr.contains("0.6") && !asked.stderr.contains("probability"));
    let labels: Vec<Value> = asked.json()["labels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|l| json!([l["yes"], l["by"]]))
        .collect();
    assert_eq!(labels, [json!([true, "a-model"]), json!([false, "a-model"])]);
    project.run("label").exits(2).says("with --by");
}

#[test]
fn one_bad_row_refuses_the_whole_file() {
    let (project, _mock) = judged(sound);
    for (row, cause) in [
        ("2,maybe,", "l.csv:3: the label `maybe` is neither yes nor no"),
        ("41,yes,", "no verdict on run 41"),
        ("0123abcd-2,yes,", "is not of job"),
        ("2,yes,Is it good?", "must be one that run 2 was judged on"),
        ("1,no,", "line 2 gives this run the opposite label"),
    ] {
        project.write("l.csv", format!("run,label,question\n1,yes,\n{row}\n"));
        project.run("label --import l.csv --by me").refuses(2, cause);
    }
    project.run("report").ok().says("The judge is unchecked");
}
