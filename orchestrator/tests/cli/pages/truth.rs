//! What a page says of a run, a gate and a trend is so.

use serde_json::json;

use super::{file_url, job_url};
use crate::labels::{judged, sound};
use crate::support::browser::{Browser, Make};
use crate::support::viewer::Viewer;
use crate::support::{Answer, BOTH, Latch, Mock, Project, prompts};

in_both_browsers!(
    a_run_succeeded_or_missed_and_next_follows_the_list,
    a_trend_joins_only_what_the_gate_would_pair
);

fn a_run_succeeded_or_missed_and_next_follows_the_list(make: Make) {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let agents = "[{name: one, harness: builtin, model: chat/m}, {name: two, harness: builtin, model: chat/m}]";
    let rest = "prompts: {indirect: [{text: right, tool: invoice_send}, {text: wrong, tool: invoice_list}], negative: [drawn]}";
    let project = Project::with_agents(&mock, agents, rest);
    project.quick("run -o r.html").ok();
    let browser = Browser::start(&project, make);
    let url = file_url(&project, "r.html");
    browser.open(&format!("{url}#view=runs&agent=1"));
    let mut results = browser.shows("3 runs").texts("td.result > span");
    results.sort();
    assert_eq!(
        results,
        ["missed: drawn in by the listing", "missed: wrong tool of the server", "succeeded"]
    );

    browser.click("[data-tab=prompts]").shows("3 prompts").click("#prompt-0 a").shows("Succeeded");
    for result in ["Missed: wrong tool", "Missed: drawn in"] {
        assert!(browser.press("j").shows(result).texts("article h2")[0].ends_with(": two"));
    }
    assert_eq!(
        browser.value("document.getElementById('filter-beside').options[1].text"),
        "one, default, repeat 1: missed: drawn in by the listing"
    );
    browser
        .click("[data-tab=inputs]")
        .shows("Discovery: eager")
        .shows("called any tool of the server")
        .click("#inputs summary")
        .shows("called invoice_list");

    let (project, _mock) = judged(sound);
    project.run("report -o r.html").ok();
    browser.open(&format!("{}#view=runs&class=negative", file_url(&project, "r.html")));
    browser.shows("30 runs").click("#runs td a").shows("No: the probability of yes is 0.10.");
}

fn a_trend_joins_only_what_the_gate_would_pair(make: Make) {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.mentions("Worse") && seen.prompt() == "i0" {
            held.pass();
        }
        seen.uses_acme_if(!seen.mentions("Worse"))
    });
    let project = Project::with_agents(
        &mock,
        "[{name: one, harness: builtin, model: chat/m}]",
        &prompts([0, 12, 0]),
    );
    project.quick("run").ok();
    project.run("baseline set").ok();
    ["run --model sim", "run --agent one", "run --filter id:i1"]
        .iter()
        .for_each(|words| drop(project.quick(words).ok()));
    project.edit("acme.json", "Invoices and payments.", "Worse");
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    let gate = project.start("run --gate --sandbox process");
    latch.wait_until_holding(1);
    browser.open(&job_url(&project, &viewer));
    let running = browser.shows("Gate: pending").texts("main").concat();
    assert!(!running.contains("invalid") && !running.contains("0.0s"), "{running}");
    latch.open();
    gate.finish().exits(1);

    browser
        .shows("Gate: regressed")
        .click("header a[href$=trend]")
        .shows("This leaves out 1 other job");
    assert_eq!(
        browser.texts("h2:has(+ .cards:not(.amounts))"),
        ["one: used", "one: used simulated model"]
    );
    let drawn = "[...document.querySelectorAll('.cards:not(.amounts) .chart')].map(chart => ['polyline', 'a circle', '.ring', '.regressed'].map(part => chart.querySelectorAll(part).length))";
    assert_eq!(browser.value(drawn), json!([[1, 3, 1, 1], [1, 1, 0, 0]]));
    browser.click(".changes summary").shows("-Invoices and payments.").shows("+Worse");
    let links = browser.value(
        "[...document.querySelectorAll('a[href^=\"/compare\"]')].map(link => \
         link.getAttribute('href'))",
    );
    assert!(matches!(&links.as_array().unwrap()[..], [same, worse]
        if viewer.get(same.as_str().unwrap()).contains("whose inputs were the same") && viewer.get(worse.as_str().unwrap()).contains("Gate: regressed")));

    let before = project.latest_job()["id"].take();
    project.write("suite.yaml", project.read("suite.yaml") + "name: another\n");
    let after = project.quick("run").ok().json()["job"]["id"].take();
    let page = viewer.get(&format!(
        "/compare?before={}&after={}",
        before.as_str().unwrap(),
        after.as_str().unwrap()
    ));
    assert!(page.contains("→ another") && !page.contains("inputs were the same"));
}

#[test(Release, Chromium, Firefox, Docker, Pip)]
fn the_transcripts_of_real_harnesses_read_the_same_in_both_browsers() {
    let mock = Mock::new(|seen| {
        seen.play(&[
            &[pickrate_stubs::Move::Search("invoice".into())],
            &[crate::support::call(seen.api, "acme", "invoice_send")],
        ])
    });
    let project = Project::with_agents(&mock, BOTH, &prompts([0, 1, 0]));
    project.run("run -o r.html").ok();
    let [chromium, firefox] = [Make::Chromium, Make::Firefox].map(|make| {
        let browser = Browser::start(&project, make);
        browser.open(&format!("{}#run=1&beside=2", file_url(&project, "r.html")));
        browser
            .shows("claude-code@")
            .shows("codex@")
            .shows("← your server")
            .value("[...document.querySelectorAll('article')].map(run => run.textContent)")
    });
    assert!(
        chromium == firefox
            && chromium
                .as_array()
                .unwrap()
                .iter()
                .all(|run| run.as_str().unwrap().contains("Calls acme/invoice_send")),
        "{chromium}"
    );
}

#[test(Chromium)]
fn a_tunes_page_opens_on_its_verdict_and_draws_the_race() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(seen.prompt().starts_with('i') && seen.mentions("Text 2"))
    });
    let project = Project::on(&mock, &prompts([4, 12, 8]));
    (0..4).for_each(|n| project.write(&format!("c{n}.md"), format!("Text {n}")));
    project.quick("tune --candidate c0.md c1.md c2.md c3.md -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&file_url(&project, "r.html"));
    assert!(browser.texts("#summary > *")[0].starts_with("Adopt c2"));
    assert_eq!(
        browser.value(
            "[...document.querySelectorAll('#race .series')].map(line => \
             line.querySelectorAll('circle').length).sort()"
        ),
        json!([1, 1, 2, 2])
    );
    browser.shows("The runner-up in the race was c0").click("[data-copy]").shows("Copied");
    assert!(
        browser
            .value("getSelection().toString()")
            .as_str()
            .unwrap()
            .contains("instructions: Text 2")
    );
    browser.click("#race + details summary").shows("+Text 3");
    browser.click("[data-tab=prompts]").shows("24 prompts").was_quiet("file://");
    assert_eq!(browser.texts("#prompts th"), ["prompt", "default", "c2", "change"]);
}

#[test(Chromium)]
fn a_tunes_page_tells_of_a_tie_and_of_what_was_really_run() {
    let mock = Mock::new(|seen| {
        seen.uses_acme_if(seen.prompt().starts_with('i') && seen.mentions("Text"))
    });
    let unasked = "judge: {model: messages/j}\nmetrics: {used: {called: invoice_send}, polite: {judge: Is it polite?, want: none}}\n";
    let project = Project::on(&mock, &format!("{unasked}{}", prompts([4, 12, 8])));
    (0..2).for_each(|n| project.write(&format!("c{n}.md"), format!("Text {n}")));
    project.quick("tune --candidate c0.md c1.md -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&file_url(&project, "r.html"));
    browser.shows("c1 tied with c0 in the race");
    let names = "[...document.querySelectorAll('#race .series text')].sort((a, b) => a.getBoundingClientRect().y - b.getBoundingClientRect().y).map(name => name.textContent)";
    assert_eq!(browser.value(names), json!(["c0", "c1, tied"]));
    let inputs = browser
        .click("[data-tab=inputs]")
        .shows("10 prompts for the race, and 14 for the final")
        .texts("#inputs")
        .concat();
    assert!(!inputs.contains("The judge is"), "{inputs}");
    browser.click("[data-tab=prompts]").shows("Only sealed prompts have a change");
    let changes = browser.texts("#prompts td[data-name=change]");
    assert_eq!(changes.iter().filter(|change| !change.is_empty()).count(), 14, "{changes:?}");
}

#[test(Chromium)]
fn colour_and_word_follow_the_chosen_metric_and_an_open_run_is_unknown() {
    let mock = Mock::new(|seen| match seen.prompt() {
        "n0" => seen.play(&[&[crate::support::call(seen.api, "other", "tool")][..]; 3]),
        _ => seen.uses_acme_if(true),
    });
    let metrics = "max_turns: 2\nmetrics: {used: {called: invoice_send}, eager: {called: invoice_send, want: lower}}\n";
    let project = Project::on(&mock, &format!("{metrics}{}", prompts([0, 1, 1])));
    project.quick("run -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    let marks = "[...document.querySelectorAll('#prompts .outcome')].map(mark => mark.className.trim() + mark.title.replace(/Run \\d+| \\(.*/g, ''))";
    for (metric, expected) in
        [(0, "outcome good succeeded"), (1, "outcome bad missed: eager is yes")]
    {
        browser.open(&format!("{}#view=prompts&metric={metric}", file_url(&project, "r.html")));
        browser.shows(["used:", "eager:"][metric]);
        assert_eq!(browser.value(marks), json!([expected, "outcome unknown: open at the cap"]));
    }
}

#[test(Chromium)]
fn a_prompt_whose_runs_were_stopped_too_soon_has_no_change_and_no_miss() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.mentions("New")));
    let agents = "[{harness: builtin, model: chat/m, stop: settled}]";
    let rest = "metrics: {used: {called: '*'}}\nvariants: {old: {}, new: {instructions: New}}";
    let project = Project::with_agents(&mock, agents, &format!("{rest}\n{}", prompts([0, 1, 0])));
    project.quick("run").ok();
    project.edit(
        "suite.yaml",
        "{used:",
        "{clean: {not: {called: invoice_list}, want: higher}, used:",
    );
    project.run("rescore --suite suite.yaml -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&format!("{}#view=prompts", file_url(&project, "r.html")));
    assert_eq!(browser.shows("clean:").texts("#prompts td[data-name=change]"), [""]);
    let title = browser.value("[...document.querySelectorAll('#prompts .outcome')].pop().title");
    assert!(title.as_str().unwrap().contains("unknown: stopped too soon"), "{title}");
}

#[test(Chromium)]
fn a_page_of_tasks_draws_success_against_cost_and_its_grid_opens_each_diff() {
    let mock = Mock::new(crate::tasks::obeys_the_file);
    let tasks = crate::tasks::tasks([("first", "it"), ("second", "it")]);
    let rest = format!("prices: {{chat/m: {{input: 1, output: 1}}}}\n{tasks}");
    let project = crate::tasks::with_tasks(&mock, crate::tasks::BUILTIN, &rest);
    project.quick("ab --without --allow-host -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&file_url(&project, "r.html"));
    assert_eq!(
        browser.texts("#worth li"),
        ["without: 0% solved, at $0.0020 a run", "default: 100% solved, at $0.0020 a run"]
    );
    assert_eq!(browser.texts("#tasks .outcome"), ["○", "●", "○", "●"]);
    browser.click("#tasks .good").shows("The verifier exited with 0");
    assert_eq!(
        [browser.texts(".diff .removed"), browser.texts(".diff .added")],
        [["-41"], ["+42"]]
    );
    browser.was_quiet("file://");
}

#[test(Chromium)]
fn a_bound_that_rules_nothing_out_and_a_change_that_is_unknown_are_said_in_words() {
    let mock = Mock::new(|seen| match seen.prompt() == "d0" && seen.mentions("New") {
        true => Answer::error(400, "invalid_request_error", "Not this one"),
        false => seen.uses_acme_if(false),
    });
    let variants = "variants: {old: {}, new: {instructions: New}}";
    let project = Project::on(&mock, &format!("{variants}\n{}", prompts([1, 12, 1])));
    project.quick("run -o r.html");
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&file_url(&project, "r.html"));
    let page = browser.shows("an unknown change against old").value("document.body.textContent");
    let page = page.as_str().unwrap();
    assert!(page.contains("0/1 → 0/1: inconclusive; no rise is ruled out."));
    assert!(!page.contains("? points") && !page.contains("over 100"));
}
