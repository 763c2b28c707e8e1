//! An open page equals a fresh load of its address, and keeps the reader's place.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::job_url;
use crate::support::browser::{Browser, ESCAPE, Make};
use crate::support::viewer::Viewer;
use crate::support::{Latch, Mock, Project, Running, poll_until, prompts, wait_until};

in_both_browsers!(
    the_viewer_follows_a_running_job_and_marks_what_changed_between_nights,
    after_any_move_the_page_equals_a_fresh_load_and_the_json,
    the_reader_keeps_their_place_and_is_told_when_the_jobs_or_the_viewer_are_gone,
);

fn the_viewer_follows_a_running_job_and_marks_what_changed_between_nights(make: Make) {
    let latch = Latch::default();
    let held = latch.clone();
    let mock = Mock::new(move |seen| {
        if seen.mentions("Worse") && seen.prompt() == "i0" {
            held.pass();
        }
        seen.uses_acme_if(!seen.mentions("Worse"))
    });
    let project = Project::on(&mock, &prompts([0, 12, 0]));
    project.quick("run").ok();
    project.quick("run --filter id:i1").ok();
    project.edit("acme.json", "Invoices and payments.", "Worse");
    let browser = Browser::start(&project, make);
    let viewer = Viewer::start(&project);
    browser.open(&viewer.url("/"));
    let running = project.start("run --sandbox process");
    browser.shows("11/12").click("#jobs td a").shows("running: 11 of 12 runs");
    latch.open();
    browser.shows("complete: 12 of 12 runs").shows("0/12");
    running.finish().ok();

    browser.click("header a[href$=trend]").shows("catalog text of variant default: instructions");
    assert_eq!(
        browser.value(
            "['circle', '.mark', 'polygon'].map(s => \
             document.querySelectorAll('.cards:not(.amounts) ' + s).length)"
        ),
        json!([2, 1, 1])
    );
    browser
        .click("a[href^='/compare']")
        .shows("-100 points against the baseline: regressed")
        .click("[data-tab=prompts]")
        .shows("12 prompts");
    assert_eq!(
        browser.texts("#prompts tbody tr:first-child td:not(:first-child)"),
        ["1/1", "○", "-100"]
    );
    browser.open(&viewer.url("/"));
    browser
        .click("[name=before] option:last-child")
        .click("#compare button")
        .shows("Gate: regressed");
    browser.was_quiet(&viewer.url("/"));
}

/// A job of 240 runs, of which the test decides how many may be made.
struct Metered {
    project: Project,
    allowed: Arc<AtomicUsize>,
    running: Option<Running>,
    _mock: Mock,
}

impl Metered {
    fn start() -> Self {
        let allowed = Arc::new(AtomicUsize::new(40));
        let limit = allowed.clone();
        let mock = Mock::new(move |seen| {
            wait_until("the request is allowed", || seen.number < limit.load(Ordering::SeqCst));
            seen.uses_acme_if(seen.prompt().ends_with(['1', '3']))
        });
        let project = Project::on(
            &mock,
            &format!("repeats: 6\nvariants: {{old: {{}}, new: {{}}}}\n{}", prompts([4, 10, 6])),
        );
        let running = project.start("run --sandbox process -j 2");
        running.wait_for("Job ");
        poll_until("a run has ended", || project.latest_job()["done"].as_u64() > Some(0));
        Self { project, allowed, running: Some(running), _mock: mock }
    }

    fn advance(&self, requests: usize) {
        self.allowed.fetch_add(requests, Ordering::SeqCst);
    }

    fn stop_or_resume(&mut self) {
        match self.running.take() {
            Some(running) => drop(running),
            None => self.running = Some(self.project.start("resume -j 2")),
        }
    }
}

const DRAWN: &str = "document.querySelector('main:not([aria-busy])')";
const STATE: &str = "[location.href, document.querySelector('main').innerText, [...document.querySelectorAll('main :is(select, input)')].map(control => control.value)]";

fn after_any_move_the_page_equals_a_fresh_load_and_the_json(make: Make) {
    let mut job = Metered::start();
    let viewer = Viewer::start(&job.project);
    let [browser, fresh] = [(); 2].map(|()| Browser::start(&job.project, make));
    let url = job_url(&job.project, &viewer);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let api = format!("/api/jobs/{}", job.project.latest_job()["id"].as_str().unwrap());
    browser.open(&format!("{url}#view=runs"));
    for step in 0..40 {
        let kind = random.random_range(0..12);
        let pick = random.random_range(0..1_000);
        let one_of = |selector: &str| {
            format!("(all => all[{pick} % all.length])(document.querySelectorAll('{selector}'))")
        };
        match kind {
            0..=2 => drop(browser.value(&format!(
                "(menu => menu && (menu.focus(), menu.selectedIndex = {step} % menu.length, menu.dispatchEvent(new Event('change', {{bubbles: true}}))))({})",
                one_of(".current select")
            ))),
            3 => drop(
                browser
                    .value("document.getElementById('filter-text')?.focus()")
                    .is_null()
                    .then(|| browser.press(["i", "1", "\u{e003}"][pick % 3])),
            ),
            4 => {
                browser.click(["[data-tab=runs]", "[data-tab=prompts]", "[data-tab=summary]"][pick % 3]);
            }
            5 => drop(browser.value(&format!("{}?.click()", one_of(".current a[href]")))),
            6 => drop(browser.press(["j", "k", ESCAPE][pick % 3])),
            7 if browser.value("location.hash") != "#view=runs" => drop(browser.back()),
            7 | 8 => browser.open(&format!(
                "{url}#view=runs&class={}",
                ["indirect", "negative", "unknown"][pick % 3]
            )),
            9 | 10 => job.advance(30),
            _ => job.stop_or_resume(),
        }
        let started = std::time::Instant::now();
        poll_until("the page is current", || {
            let address = browser.until(DRAWN).value("location.href");
            fresh.open("about:blank");
            fresh.open(address.as_str().unwrap());
            let states = [&browser, &fresh].map(|page| page.until(DRAWN).value(STATE));
            let lacking = lacks(&states[0], &viewer, &api);
            assert!(
                started.elapsed().as_secs() < 60,
                "step {step}, move {kind}: {lacking:?}\n{}\n{}",
                states[0],
                states[1]
            );
            states[0] == states[1] && lacking.is_none()
        });
    }
}

/// What the page should say by the JSON, and does not.
fn lacks(state: &Value, viewer: &Viewer, api: &str) -> Option<String> {
    let job = viewer.json(api)["job"].take();
    let runs = viewer.json(&format!("{api}/runs?limit=1000"))["runs"].take();
    let address = state[0].as_str().unwrap().split_once('#').unwrap().1;
    let settings = std::collections::HashMap::<_, _>::from_iter(url::form_urlencoded::parse(
        address.as_bytes(),
    ));
    let fits = |run: &&Value| {
        settings.iter().all(|(name, value)| match &**name {
            "class" | "ending" => run[&**name] == **value,
            "variant" => run["variant"] == ["old", "new"][value.parse::<usize>().unwrap()],
            "cause" => run["miss"] == **value,
            "text" => format!("{0} {0}", run["prompt"].as_str().unwrap()).contains(&**value),
            "result" => *value == if run["miss"].is_null() { "succeeded" } else { "missed" },
            "outcome" => *value == run["metrics"]["used"].as_str().unwrap()[..1],
            "step" => *value == "scored" || run[&**value] == true,
            _ => true,
        })
    };
    let is_the_list =
        settings.get("view").is_some_and(|view| view == "runs") && !settings.contains_key("run");
    let listed = is_the_list
        .then(|| format!("\n{} run", runs.as_array().unwrap().iter().filter(fits).count()));
    let progress = format!("{}: {} of 240 runs", job["status"].as_str().unwrap(), job["done"]);
    listed.into_iter().chain([progress]).find(|text| !state[1].as_str().unwrap().contains(text))
}

fn the_reader_keeps_their_place_and_is_told_when_the_jobs_or_the_viewer_are_gone(make: Make) {
    let mut job = Metered::start();
    let browser = Browser::start(&job.project, make);
    let viewer = Viewer::start(&job.project);
    browser.as_a_phone();
    browser.open(&format!("{}#view=rates&tag=ghost", job_url(&job.project, &viewer)));
    let table = "document.querySelector('#rates .scroll')";
    // No table is too wide for a phone by itself.
    browser.value("document.styleSheets[0].insertRule('#rates table { min-width: 60rem }')");
    browser.until(DRAWN).value(&format!(
        "({table}.scrollLeft = 25, {table}.focus(), document.querySelector('#summary \
         details').open = true)"
    ));
    job.advance(10_000);
    browser.shows("complete: 240 of 240");
    job.running.take().unwrap().finish().ok();
    assert_eq!(
        browser.value(&format!(
            "[Math.round({table}.scrollLeft), document.activeElement == {table}, \
             document.querySelector('#summary details').open]"
        )),
        json!([25, true, true])
    );

    browser.click("[data-tab=runs]").shows("0 runs");
    assert_eq!(
        browser.value("document.getElementById('filter-tag').selectedOptions[0].text"),
        "ghost (not in this job)"
    );
    browser
        .click("#filter-tag option")
        .shows("240 runs")
        .type_in("#filter-text", "i1")
        .shows("12 runs")
        .back()
        .shows("240 runs");
    assert_eq!(browser.value("document.getElementById('filter-text').value"), "");
    let place = "[Math.round(scrollY), document.activeElement.textContent]";
    let before = browser.value(&format!(
        "(document.querySelector('#run-80 a').scrollIntoView({{block: 'center'}}), \
         document.querySelector('#run-80 a').focus(), {place})"
    ));
    for with_escape in [true, false] {
        browser.press("\u{e007}").shows("Checks");
        if with_escape {
            browser.press(ESCAPE)
        } else {
            browser.back()
        };
        assert_eq!(browser.shows("page 1 of 3").value(place), before);
    }
    browser
        .until("history.state?.scrollY == scrollY")
        .value("(window.isOld = true, location.reload())");
    assert_eq!(browser.until("!window.isOld").shows("page 1 of 3").value(place)[0], before[0]);
    browser
        .click("#run-100 a")
        .shows("Checks")
        .press("j")
        .until("document.getElementById('to-k').hash.includes('run=100')")
        .press(ESCAPE)
        .shows("page 2 of 3");

    browser.open(&viewer.url("/"));
    let another_job = |jobs: usize| {
        job.project.quick("run --repeats 1 --filter id:i1").ok();
        browser
            .until(&format!("document.querySelectorAll('[name=before] option').length == {jobs}"))
    };
    let pair = "[...document.querySelectorAll('#compare select')].map(menu => menu.value)";
    let picked = another_job(2).click("[name=after] option:last-child").value(pair);
    assert_eq!(another_job(3).value(pair), picked);
    std::fs::remove_dir_all(job.project.path(".pickrate")).unwrap();
    browser.shows("There are no jobs yet");
    job.project.quick("run --repeats 1 --filter id:i1").ok();
    browser.shows("2/2");
    drop(viewer);
    browser.shows("The viewer does not answer");
}
