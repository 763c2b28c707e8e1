//! No input within the stated limits takes a worker's memory or time from other jobs.

use serde_json::{Value, json};

use crate::support::{Mock, Project, prompts};

#[test(Time)]
fn a_template_that_takes_all_memory_fails_only_its_own_run() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0]));
    project.edit(
        "suite.yaml",
        "server: acme.json",
        "server: {catalog: acme.json, replies: replies.yaml}",
    );
    let template = "{% set all %}{% for n in range(400) %}{{ 'x' * 30000000 }}{% endfor %}{% endset %}{{ all | length }}";
    project
        .write("replies.yaml", json!({"tools": {"invoice_send": {"text": template}}}).to_string());
    let job = project.quick("run").exits(3).says("a template went over the limit of 1 GiB");
    assert!(job.peak_megabytes() < 300, "{}", job.peak_megabytes());
}

#[test]
fn a_checks_long_output_and_long_file_are_cut_with_a_mark() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let checks = "workspace: {setup: seq 300000 > long.txt}\nmetrics: {m: {all: [{command: cat long.txt}, {file: long.txt}]}}\n";
    let project = Project::on(&mock, &format!("{checks}{}", prompts([1, 0, 0])));
    project.quick("run --allow-host").ok();
    let transcript = project.show("d0")["transcript"].take();
    let output = transcript["workspace"]["commands"]["cat long.txt"]["output"].as_str().unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n300000\n"), "{output}");
    assert!(output.contains("[… 1984895 bytes cut by pickrate …]"), "{output}");
    assert_eq!(transcript["cuts"], json!(["only the first 1 MiB of `long.txt` was read"]));
}

#[test]
fn a_regex_for_each_of_many_prompts_fits_in_memory() {
    let prompt = |n| json!({"text": format!("Bill {n}."), "expect": [{"reply": {"regex": format!(r"{n} is \w{{3,20}}")}}]});
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(
        &mock,
        &format!("prompts: {{direct: {}}}", Value::from_iter((0..2000).map(prompt))),
    );
    let planned = project.run("run --dry-run").ok();
    assert!(planned.peak_megabytes() < 300, "{}", planned.peak_megabytes());
}
