//! What a page names can be reached from it, on a phone too.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pickrate_core::wire::ToolName;
use pickrate_stubs::Move;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{file_url, job_url};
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
    assert_eq!(summary.matches("Undecided").count(), 1, "{summary}");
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

#[test(Chromium)]
fn a_run_whose_transcript_did_not_fit_in_the_file_still_shows_its_prompt_and_result() {
    // A dozen runs of such noise fill the file, since it does not compress.
    let mock = Mock::new(|seen| {
        let noise = |part| {
            let hash = |n| Sha256::digest(format!("{} {part} {n}", seen.number));
            BASE64_STANDARD.encode(Vec::from_iter((0..185).flat_map(hash)))
        };
        let tool = ToolName::plain("mcp__acme__invoice_send");
        let call = |part| Move::Call { tool: tool.clone(), arguments: json!({"id": noise(part)}) };
        seen.play(&[&Vec::from_iter((0..100).map(call))])
    });
    let project = Project::on(&mock, &prompts([0, 1, 0]));
    project.quick("run --repeats 14 -o r.html").ok();
    let browser = Browser::start(&project, Make::Chromium);
    browser.open(&format!("{}#view=runs", file_url(&project, "r.html")));
    browser.shows("transcript left out").click("#runs tbody tr:last-child a");
    let run =
        browser.shows("It is not among the transcripts in this file").texts("article").concat();
    assert!(run.contains("Succeeded") && run.contains("Prompt (indirect, i0)"), "{run}");
    let choices =
        browser.value("[...document.getElementById('filter-beside').options].map(run => run.text)");
    assert_eq!(choices[1], "default, repeat 1: succeeded");
    assert_eq!(choices[13], "default, repeat 13: succeeded (transcript left out)");
}
