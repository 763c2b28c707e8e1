//! What a page names can be reached from it, on a phone too.

use serde_json::json;

use super::job_url;
use crate::support::browser::{Browser, Make};
use crate::support::viewer::Viewer;
use crate::support::{Mock, Project, prompts};

const CLIPPED: &str = "(document.querySelectorAll('details').forEach(details => details.open = true),
    [...document.querySelectorAll('html, .scroll, .tabs')].filter(part => part.scrollWidth > part.clientWidth + 1)
        .map(part => part.innerText.slice(0, 80)))";

#[test(Chromium)]
fn causes_runs_and_prompts_are_links_and_six_variants_fit_one_table_and_a_phone() {
    let mock = Mock::new(|seen| seen.uses_acme_if(seen.prompt() == "i1"));
    let variants =
        String::from_iter((1..=6).map(|n| format!("  v{n}: {{instructions: Text {n}}}\n")));
    let project = Project::on(&mock, &format!("variants:\n{variants}{}", prompts([0, 11, 1])));
    project.quick("run").ok();
    let browser = Browser::start(&project, Make::Chromium);
    let viewer = Viewer::start(&project);
    let page = job_url(&project, &viewer);
    browser.open(&page);
    let summary = browser.shows("Against v1").texts("#summary").concat();
    assert!(!summary.contains("v2 against v1") && !summary.contains("pickrate show"), "{summary}");
    assert_eq!(browser.texts("#summary > .scroll:not(.panel) tbody tr").len(), 5);
    browser.click("#causes a[href*='run=']").shows("Missed: ").back();
    browser.click("#causes a").shows("60 runs").type_in("#filter-number", "7").shows("1 run");

    browser.open(&format!("{page}#view=inputs"));
    browser.click("#inputs details > summary").click("#inputs td a").shows("1 prompt");
    browser.click("#clear").shows("12 prompts");

    browser.as_a_phone();
    for (address, text) in [
        (format!("{page}#view=summary"), "Why runs"),
        (format!("{page}#view=rates"), "average run"),
        (format!("{page}#view=prompts"), "12 prompts"),
        (format!("{page}#view=runs"), "72 runs"),
        (format!("{page}#view=inputs"), "Decoys"),
        (format!("{page}/trend"), "what changed"),
        (viewer.url("/"), "complete"),
    ] {
        browser.open(&address);
        assert_eq!(browser.shows(text).value(CLIPPED), json!([]), "{address}");
    }
}
