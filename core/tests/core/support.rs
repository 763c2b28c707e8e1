//! Suites and runs that no file or container stands behind.

use pickrate_core::experiment::ab::Next;
use pickrate_core::experiment::adoption::{Assessment, Trial};
use pickrate_core::input::{File, Problem};
use pickrate_core::job::plan::Run;
use pickrate_core::job::{StopRule, Stopped};
use pickrate_core::scoring::score::{Outcome, Score};
use pickrate_core::suite::{self, Bundle, Files, Overrides, Suite};
use pickrate_core::tally::{RunRecord, Status, Tallies};
use pickrate_core::transcript::{Cap, Ending, FaultKind};

/// Whether the simulations are to be as large as for the manual's figures.
pub(crate) fn is_full() -> bool {
    std::env::var_os("PICKRATE_SIMULATION").is_some_and(|size| size == "full")
}

/// A suite with these numbers of direct, indirect and negative prompts, whose ids are `d0`, `i3` and so on.
/// `rest` adds keys to it.
pub(crate) fn suite_of([direct, indirect, negative]: [usize; 3], rest: &str) -> Suite {
    let list = |letter: char, count: usize| {
        Vec::from_iter((0..count).map(|n| format!("{{id: {letter}{n}, text: {letter}{n}}}")))
            .join(", ")
    };
    load(&format!(
        "server: a.json\ndecoys: []\nprompts: {{direct: [{}], indirect: [{}], negative: [{}]}}\n{rest}",
        list('d', direct),
        list('i', indirect),
        list('n', negative)
    ))
}

/// A suite with this many tasks for an instruction file, whose ids are `t0` and so on.
pub(crate) fn suite_of_tasks(tasks: usize, rest: &str) -> Suite {
    let tasks =
        Vec::from_iter((0..tasks).map(|n| format!("{{id: t{n}, text: t{n}, verify: test}}")));
    load(&format!("agents_md: AGENTS.md\ntasks: [{}]\n{rest}", tasks.join(", ")))
}

fn load(text: &str) -> Suite {
    struct Catalog;

    impl Files for Catalog {
        fn read(&self, path: &str) -> Result<File, Problem> {
            File::decode(path, br#"[{"name": "send"}, {"name": "list"}]"#)
        }
    }

    let manifest = "{name: builtin, apis: [openai-chat], command: [x], discovery: {eager: {}}}";
    let manifests = vec![suite::parse_manifest(&File::new("builtin", manifest)).unwrap()];
    let agents =
        if text.contains("agents:") { "" } else { "agents: [{harness: builtin, model: sim}]" };
    let file = File::new("suite.yaml", format!("{agents}\n{text}"));
    let bundle = Bundle { manifests, ..Bundle::default() };
    suite::load(&file, &Catalog, &bundle, &Overrides::default()).unwrap()
}

/// A finished run's score, with an answer to each of the suite's metrics in turn.
pub(crate) fn answers(suite: &Suite, answers: &[bool]) -> Score {
    let outcomes = answers.iter().map(|yes| if *yes { Outcome::Yes } else { Outcome::No });
    Score {
        ending: Ending::Finished,
        outcomes: suite.metrics.iter().map(|metric| metric.name.clone()).zip(outcomes).collect(),
        ..lost()
    }
}

/// The score of a run that hit `cap` with its headline open.
pub(crate) fn capped(suite: &Suite, cap: Cap) -> Score {
    let outcomes = [(suite.metrics[0].name.clone(), Outcome::Unsettled)].into();
    Score { ending: Ending::Capped { cap }, outcomes, ..lost() }
}

pub(crate) fn lost() -> Score {
    Score::failed(FaultKind::Provider.because(""))
}

/// Adds `runs` to `records`, each with the score that it is given.
pub(crate) fn make(
    records: &mut Vec<RunRecord>,
    runs: Vec<Run>,
    mut score: impl FnMut(Run) -> Score,
) {
    for run in runs {
        let number = records.len() as u32 + 1;
        records.push(RunRecord { number, run, score: Some(score(run)), retries: 0, discarded: 0 });
    }
}

/// An A/B that has been taken to its end, as a coordinator would.
pub(crate) struct Finished {
    pub rule: StopRule,
    pub stopped: Stopped,
    pub runs: Vec<RunRecord>,
}

pub(crate) fn ab(suite: &Suite, score: impl FnMut(Run) -> Score) -> Finished {
    ab_on(None, suite, score)
}

pub(crate) fn ab_on(
    on: Option<&str>,
    suite: &Suite,
    mut score: impl FnMut(Run) -> Score,
) -> Finished {
    let rule = StopRule::new(suite, on, 0.0).unwrap();
    let mut runs = Vec::new();
    loop {
        match rule.next(suite, &runs) {
            Next::Round(next) => make(&mut runs, next, &mut score),
            Next::Stop(stopped) => return Finished { rule, stopped, runs },
        }
    }
}

impl Finished {
    pub(crate) fn assessments(&self, suite: &Suite) -> Vec<Assessment> {
        let aim = self.rule.aim(suite, self.stopped.level);
        Trial::new(suite, &Tallies::new(suite, &self.runs), &aim, 1).assessments(Status::Complete)
    }
}
