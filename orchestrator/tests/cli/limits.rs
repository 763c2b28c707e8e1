//! No input within the stated limits takes a worker's memory or time from other jobs.

use serde_json::{Value, json};

use crate::support::{Mock, Project, prompts};

#[test]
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
    assert!(job.peak_megabytes < 300, "{}", job.peak_megabytes);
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
    assert!(planned.peak_megabytes < 300, "{}", planned.peak_megabytes);
}
