//! Each output format holds the results, and users' text stays text in all of them.

use serde_json::{Value, json};

use crate::support::{Mock, Project, say};

const HOSTILE: &str = "=cmd|</td><script>alert(1)</script> {{ 7*7 }} [x](y) ``` \u{1b}[2J \"&";

#[test]
fn users_text_stays_text_in_every_format() {
    let mock = Mock::new(|_| say(HOSTILE));
    let text = json!(HOSTILE);
    let label = json!(HOSTILE.replace('\u{1b}', ""));
    let rest = format!(
        "name: {label}\nvariants: {{old: {{}}, {label}: {{instructions: {text}}}}}\nprompts: {{indirect: [{{text: {text}, tags: [{label}]}}]}}"
    );
    let project = Project::on(&mock, &rest);
    let terminal = project
        .run("run --sandbox process -o r.html -o r.md -o r.xml -o r.csv -o r.jsonl -o deep/r.json")
        .ok();
    let shown = project.run("show 1").ok().says("\\u{1b}[2J");
    assert!(terminal.stdout.lines().all(|line| line.chars().count() <= 100), "{}", terminal.stdout);
    let [html, markdown, junit, csv] =
        ["r.html", "r.md", "r.xml", "r.csv"].map(|name| project.read(name));
    assert!(
        [&terminal.stdout, &terminal.stderr, &shown.stdout, &html, &markdown, &junit, &csv]
            .iter()
            .all(|text| !text.contains('\u{1b}'))
    );

    // The page has scripts of its own. A browser's tests show that it runs no other, and fetches nothing.
    for markup in [&html, &junit] {
        assert!(markup.contains("&lt;script&gt;alert(1)&lt;/script&gt; {{ 7*7 }}"));
    }
    assert_eq!([&html, &junit].map(|markup| markup.matches("<script").count()), [3, 0]);
    assert!(
        ["src=", "href=\"h", "href=\"/", "url(", "@import \""]
            .iter()
            .all(|fetch| !html.contains(fetch))
    );
    let outside_fences: String = markdown.split("````").step_by(2).collect();
    assert!(
        outside_fences.contains("cmd\\|&lt;/td&gt;")
            && !outside_fences.contains("<script")
            && !outside_fences.contains("[x](y)"),
        "{markdown}"
    );
    let records: Vec<csv::StringRecord> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(records.len(), 2);
    assert!(
        records.iter().flatten().all(|cell| !cell.starts_with('='))
            && records[0].iter().any(|cell| cell.starts_with("'=cmd|"))
    );

    let row: Value = serde_json::from_str(project.read("r.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!((&row["prompt"], &row["metrics"]), (&text, &json!({"used": "no"})));
    assert_eq!(project.read("deep/r.json"), project.run("report --json").ok().stdout);
}

/// Scripts depend on these keys, and on the intervals being the documented ones.
#[test(Time)]
fn the_json_has_the_promised_shape() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let rest = format!(
        "repeats: 6\nvariants: {{old: {{}}, new: {{}}}}\n{}",
        crate::support::prompts([10, 0, 0])
    );
    let job = Project::on(&mock, &rest).quick("run").ok();
    let has = |row: &Value, expected: Value| {
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(row.get(key), Some(value), "{key}"))
    };
    has(&job.json(), json!({"schema": 1}));
    has(
        &job.json()["job"],
        json!({"status": "complete", "planned": 120, "done": 120, "errors": 0, "cost_usd": null}),
    );
    let rate = job.row("/rates", json!({"variant": "new"}));
    let names = json!({"agent": "builtin", "variant": "new", "class": "direct", "tag": null});
    has(&rate, names.clone());
    has(
        &rate,
        json!({"metric": "used", "successes": 60, "runs": 60, "prompts": 10, "estimate": 1.0, "capped": 0, "errors": 0, "unjudged": 0}),
    );
    for (interval, lower) in [("these_prompts", 0.9403705077), ("similar_prompts", 0.7278960407)] {
        assert!(
            (rate[interval][0].as_f64().unwrap() - lower).abs() < 1e-9 && rate[interval][1] == 1.0
        );
    }
    has(
        &job.row("/comparisons", names.clone()),
        json!({"control": "old", "metric": "used", "estimate": 0.0, "verdict": "inconclusive"}),
    );
    has(
        &job.row("/funnels", names),
        json!({"runs": 60, "searched": null, "surfaced": null, "called": 60}),
    );
}
