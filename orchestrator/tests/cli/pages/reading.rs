//! The way from a page's answer to its runs, and users' text on that way.

use pickrate_stubs::Move;
use serde_json::json;

use super::{file_url, job_url};
use crate::support::browser::{Browser, ESCAPE, Make};
use crate::support::viewer::Viewer;
use crate::support::{Mock, Project, call, prompts, say};

in_both_browsers!(
    a_reader_goes_from_the_summary_to_a_cause_to_a_transcript,
    users_text_stays_text_on_every_page,
    users_text_is_shown_as_it_was_written_and_pushes_nothing_away
);

fn a_reader_goes_from_the_summary_to_a_cause_to_a_transcript(make: Make) {
    // Only the new wording is found, and only for two prompts.
    let mock = Mock::new(|seen| match (seen.prompt(), seen.mentions("Reworded")) {
        ("i1" | "i2", true) => seen
            .play(&[&[Move::Search("invoice".into())], &[call(seen.api, "acme", "invoice_send")]]),
        ("i1" | "i2", false) => seen.play(&[&[Move::Search("message channel".into())]]),
        _ => seen.play(&[]),
    });
    let rest = format!(
        "repeats: 2\ndecoys: [chat]\nvariants: {{old: {{}}, new: {{instructions: Reworded}}}}\n{}",
        prompts([0, 4, 26])
    );
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: local/m, discovery: search}]",
        &rest,
    );
    project.quick("run -o r.html").ok();
    let browser = Browser::start(&project, make);
    let url = file_url(&project, "r.html");
    browser.open(&url);
    assert!(browser.texts("#summary > *")[0].starts_with("Undecided on new: no change"));
    assert_eq!(browser.texts(".card strong"), ["0%", "50.0%", "0%", "0%"]);
    assert_eq!(
        browser
            .value("document.querySelector('.cards').getBoundingClientRect().bottom < innerHeight"),
        true
    );

    browser
        .click("a[href*='variant=0'][href$='cause=outranked']")
        .shows("4 runs")
        .click("#runs td a")
        .shows("Missed: searched and was outranked");
    assert!(browser.texts(".step li")[0].starts_with("chat/"));
    assert_eq!(browser.texts(".checks li"), ["✗\ncalled any tool of the server"]);
    let other = browser.value(
        "[...document.querySelectorAll('#filter-beside option')].find(o => \
         o.text.startsWith('new')).value",
    );
    browser
        .click(&format!("#filter-beside option[value={other}]"))
        .shows("The server sent")
        .shows("The model saw")
        .shows("← your server");

    let address = browser.value("location.href");
    browser.open("about:blank");
    browser.open(address.as_str().unwrap());
    assert_eq!(
        browser.shows("The model saw").texts("article").len(),
        2,
        "the address holds both runs"
    );
    browser.press(ESCAPE).shows("4 runs").type_in("#filter-text", "i2").shows("2 runs");
    browser
        .click("#runs .filters a")
        .shows("120 runs, page 1 of 2")
        .click("#page-after")
        .shows("page 2 of 2");
    assert_eq!(browser.texts("#runs tbody tr").len(), 20);

    browser.click("[data-tab=prompts]").shows("30 prompts");
    assert!(browser.texts("#prompts tbody tr")[0].starts_with("i0"));
    browser.click("#filter-sort option[value=change]");
    crate::support::wait_until("the grid is sorted", || {
        browser.texts("#prompts tbody tr")[0].starts_with("i1")
    });
    assert_eq!(
        browser.texts("#prompts tbody tr:first-child td:not(:first-child)"),
        ["○\n○", "●\n●", "+100"]
    );
    browser.click("[data-tab=inputs]").shows("+Reworded");

    browser.as_a_phone();
    for (view, text) in [
        ("summary", "Why runs"),
        ("rates", "average run"),
        ("prompts", "30 prompts"),
        ("runs", "120 runs"),
        ("runs&run=1", "Checks"),
        ("inputs", "Decoys"),
    ] {
        browser.open(&format!("{url}#view={view}"));
        assert_eq!(
            browser.shows(text).value("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{view}"
        );
    }
    browser.was_quiet(&url);
}

fn users_text_stays_text_on_every_page(make: Make) {
    const HOSTILE: &str = "=1</script><!--<script>window.ran=1</script><img src=//x.example onerror=\"ran=1\"> {{ 7*7 }} ${7}";
    let mock = Mock::new(|seen| match seen.turn() {
        _ if seen.question().is_some() => say(r#"{"probability": 0.5}"#),
        0 | 1 => seen.play(&[
            &[Move::Search(format!("invoice {HOSTILE}"))],
            &[call(seen.api, "acme", "invoice_send")],
        ]),
        _ => say(&format!("{HOSTILE}\u{1b}[2J\u{202e}")),
    });
    let text = json!(HOSTILE);
    let rest = format!(
        "name: {text}\nvariants: {{old: {{}}, {text}: {{instructions: {text}}}}}\njudge: {{model: messages/j}}\n\
         metrics: {{used: {{called: '*'}}, asked: {{judge: {text}}}}}\nprompts: {{negative: [{{text: {text}, tags: [{text}]}}]}}"
    );
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: local/m, discovery: search}]",
        &rest,
    );
    let job = project.quick("run -o r.html").ok().json()["job"]["id"].take();
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    let served = viewer.url(&format!("/jobs/{}", job.as_str().unwrap()));
    let is_inert =
        || assert_eq!(browser.value("[window.ran, document.images.length]"), json!([null, 0]));
    for (page, own) in
        [(file_url(&project, "r.html"), "file://".to_owned()), (served.clone(), viewer.url("/"))]
    {
        for (view, text) in [
            ("summary", "drawn in by a search"),
            ("prompts", "1 prompt"),
            ("runs", "2 runs"),
            ("judge", "near the threshold"),
            ("inputs", "Decoys"),
        ] {
            browser.open(&format!("{page}#view={view}"));
            assert!(browser.shows(text).texts(".view").concat().contains(HOSTILE), "{view}");
        }
        browser.open(&format!("{page}#run=1&beside=2"));
        browser.shows(&format!("{HOSTILE}\\u{{1b}}[2J\\u{{202e}}"));
        is_inert();
        browser.was_quiet(&own);
    }
    for page in
        [viewer.url("/"), format!("{served}/trend"), format!("{served}/label?by=%22%3E%3Cimg%3E")]
    {
        browser.open(&page);
        browser.shows(HOSTILE);
        is_inert();
    }
    browser.was_quiet(&viewer.url("/"));
}

fn users_text_is_shown_as_it_was_written_and_pushes_nothing_away(make: Make) {
    const HEBREW: &str = "שלח את החשבונית דרך Acme ואז ספר לי";
    let long = "w".repeat(160);
    let query = format!("https://example.test/{long}");
    let mock = Mock::new(move |seen| {
        let Move::Call { tool, .. } = call(seen.api, "acme", "invoice_send") else {
            unreachable!()
        };
        let arguments = json!({"id": "1", "amount": 1_234_567_890_123_456_789_u64});
        seen.play(&[
            &[Move::Search(format!("invoice {query}"))],
            &[Move::Call { tool, arguments }],
            &[Move::Say("one\r\ntwo".into())],
        ])
    });
    let prompts = json!({"indirect": [{"text": HEBREW, "tags": [long]}, format!("{} needle", "hay ".repeat(100))]});
    let variants = Vec::from_iter((1..=6).map(|n| format!("v{n}: {{}}"))).join(", ");
    let project = Project::with_agents(
        &mock,
        "[{harness: builtin, model: local/m, discovery: search}]",
        &format!("variants: {{{variants}}}\nprompts: {prompts}"),
    );
    project.quick("run -o r.html").ok();
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    for page in [file_url(&project, "r.html"), job_url(&project, &viewer)] {
        browser.open(&format!("{page}#view=runs&text=needle"));
        browser.shows("6 runs");
        browser.open(&format!("{page}#view=runs&text=Acme"));
        browser.shows(HEBREW).click("#runs td a").shows("1234567890123456789").shows("one\ntwo");
        // Read from the right, the first word stands to the right of the last.
        let left = |from: usize| {
            format!(
                "(r => (r.setStart(t, {from}), r.setEnd(t, {from} + 1), r.getBoundingClientRect().left))(new Range())"
            )
        };
        let is_in_order = format!(
            "(t => {} > {})(document.querySelector('.speech pre').firstChild)",
            left(0),
            left(HEBREW.chars().count() - 1)
        );
        assert_eq!(browser.value(&is_in_order), true);
    }
    let page = file_url(&project, "r.html");
    for (view, text) in [("rates", "average run"), ("summary", "What agents searched for")] {
        browser.open(&format!("{page}#view={view}"));
        browser
            .shows(text)
            .value("document.querySelectorAll('details').forEach(details => details.open = true)");
        assert_eq!(
            browser.value(
                "[...document.querySelectorAll('.current .scroll')].filter(table => \
                 table.scrollWidth > table.clientWidth + 1).map(table => table.innerText)"
            ),
            json!([])
        );
    }
    browser.as_a_phone();
    browser.open(&format!("{page}#view=prompts"));
    let names = "[...document.querySelectorAll('#prompt-0 td:has(.repeats)')].map(cell => getComputedStyle(cell, '::before').content != 'none' && cell.dataset.name)";
    assert_eq!(
        browser.shows("2 prompts").value(names),
        json!(["v1", "v2", "v3", "v4", "v5", "v6"])
    );
    assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
}
