//! Giving labels in the viewer, and mending a wrong one.

use serde_json::json;

use super::{file_url, job_url};
use crate::labels::{judged, sound};
use crate::support::browser::{Browser, Make};
use crate::support::viewer::Viewer;

in_both_browsers!(a_run_is_labelled_with_the_verdict_hidden_and_a_slip_is_mended);

const READY: &str = "document.body.hasAttribute('data-ready')";

fn a_run_is_labelled_with_the_verdict_hidden_and_a_slip_is_mended(make: Make) {
    let (project, _mock) = judged(sound);
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    let job = job_url(&project, &viewer);
    browser.open(&viewer.url("/"));
    browser
        .click("#jobs td a")
        .shows("The judge is unchecked")
        .click("[data-tab=judge]")
        .shows("near the threshold: 10");
    browser
        .click("#judge .button")
        .shows("0 labelled, 40 left")
        .type_in("#labelling [name=by]", "a-test")
        .click("h1");
    assert_eq!(
        browser.value("/probab|0\\.[16]/.test(document.querySelector('main').innerHTML)"),
        false
    );
    let keys =
        || if browser.texts(".quote").concat().contains("offer") { ["y", "n"] } else { ["n", "y"] };
    let first = browser.texts("#labelling h2").remove(0);
    let [right, wrong] = keys();

    // A slip, Back, and the right answer.
    browser.until(READY).press(wrong).shows("1 labelled").back().shows("You labelled this run");
    assert_eq!(browser.texts("#labelling h2")[0], first);
    browser.until(READY).press(right).shows(&format!("You labelled {}", first.to_lowercase()));
    // The second click of a double click comes before the page takes answers.
    let is_sent = "(document.body.removeAttribute('data-ready'), document.forms[1].dispatchEvent(new SubmitEvent('submit', {bubbles: true, cancelable: true})))";
    assert_eq!(browser.until(READY).value(is_sent), false);

    browser.open(&format!("{job}/label"));
    assert_eq!(browser.value("document.querySelector('#labelling [name=by]').value"), "a-test");
    let [right, wrong] = keys();
    browser
        .until(READY)
        .press(wrong)
        .shows("2 labelled")
        .until(READY)
        // Undoing does not wait until the page takes answers.
        .until("!document.body.toggleAttribute('data-ready', false)")
        .press("u")
        .shows("1 labelled");
    browser
        .until(READY)
        .press(right)
        .shows("2 labelled")
        .until(READY)
        .press("s")
        .shows("38 left, of which you skipped 1");
    browser.click(".facts a").shows("It agrees with 2 of 2 labels").shows("Labelled by a-test");
    assert_eq!(browser.texts("#labels tbody tr").len(), 2);
    browser
        .click("#labels a[data-run]")
        .shows("by a-test. Change")
        .click(".step a")
        .shows("You labelled this run");
    browser.open(&format!("{job}/label?skipped=38"));
    browser.shows("Only the runs that you skipped are left").was_quiet(&viewer.url("/"));
}

fn answer(browser: &Browser, by: &str, key: &str) {
    browser
        .until(READY)
        .value(&format!("document.querySelector('#labelling [name=by]').value = '{by}'"));
    browser.press(key).shows("You labelled run");
}

#[test(Chromium)]
fn a_label_belongs_to_whoever_gives_it_and_undo_brings_the_earlier_answer_back() {
    let (project, _mock) = judged(sound);
    let viewer = Viewer::start(&project);
    let job = job_url(&project, &viewer);
    let [alice, bob] = [(); 2].map(|()| Browser::start(&project, Make::Chromium));
    let labels = |browser: &Browser| {
        browser.open(&format!("{job}#view=judge"));
        browser.shows("the latest first").value(
            "[...document.querySelectorAll('#labels tbody tr')].map(row => [4, 2].map(cell => row.cells[cell].textContent).join(' '))",
        )
    };
    alice.open(&format!("{job}/label"));
    answer(&alice, "alice", "y");

    labels(&bob);
    bob.click("#labels a[href*='/label']").shows("Labelled by");
    assert_eq!(bob.value("document.querySelector('#labelling [name=by]').value"), "");
    answer(&bob, "bob", "n");
    assert_eq!(labels(&bob), json!(["bob no", "alice yes"]));
    assert_eq!(bob.texts("#labels .bad"), ["✗ disagrees"]);

    bob.click("#labels a[href*='/label']").shows("You labelled this run no");
    answer(&bob, "bob", "y");
    bob.until(READY).press("u").shows("You labelled this run no");
    assert_eq!(labels(&bob), json!(["bob no", "alice yes"]));
}

#[test(Chromium)]
fn agreement_is_weighted_by_how_often_the_judge_gave_each_verdict() {
    // It says yes for 10 of 40 runs, and every label says yes. So it agrees with about half of them, and is right in 25%.
    let (project, _mock) = judged(sound);
    project.run("label --export blank.csv --count 20").ok();
    let blank = project.read("blank.csv");
    let rows = csv::Reader::from_reader(blank.as_bytes()).into_records().map(Result::unwrap);
    let rows = String::from_iter(rows.map(|row| format!("{},yes\n", &row[0])));
    project.write("filled.csv", format!("run,label\n{rows}"));
    let said =
        "agrees with 10 of 20 labels. Over all its verdicts, its agreement lies in 17.3–48.1";
    project.run("label --import filled.csv --by a-rule").ok().says(said);
    project.run("report -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&format!("{}#view=judge", file_url(&project, "r.html")));
    browser.shows(said);
}
