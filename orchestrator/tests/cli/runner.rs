//! Runs the tests, and reports as ignored each one that needs what this machine lacks.

use std::fs::File;
use std::io::Write;
use std::time::Instant;
use std::{env, thread};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::support::{Need, is_a_copy};

pub(crate) struct Test {
    /// From the crate's name on.
    pub path: &'static str,
    pub needs: &'static [Need],
    pub run: fn(),
}

inventory::collect!(Test);

impl Test {
    fn name(&self) -> &'static str {
        self.path.split_once("::").unwrap().1
    }

    /// Runs the test, and adds its seconds and name to the file that `PICKRATE_TEST_TIMES` names.
    fn timed(&self) -> Result<Completion, Failed> {
        let began = Instant::now();
        let outcome = self.outcome();
        if let Some(path) = env::var_os("PICKRATE_TEST_TIMES") {
            let line = format!("{:.1} {}\n", began.elapsed().as_secs_f64(), self.name());
            File::options().append(true).create(true).open(path)?.write_all(line.as_bytes())?;
        }
        outcome
    }

    fn guards_a_release(&self) -> bool {
        self.needs.contains(&Need::Release)
    }

    fn outcome(&self) -> Result<Completion, Failed> {
        let excuse = match env::var_os("PICKRATE_TEST_QUICK") {
            // The original has found what it needs, which the copy may not be able to reach.
            _ if is_a_copy() => None,
            _ if self.guards_a_release() && !Need::Release.is_met() => {
                return Ok(Completion::ignored_with("left to .ci/release"));
            }
            Some(_) => (!self.needs.is_empty()).then(|| "not quick".to_owned()),
            None => {
                self.needs.iter().find(|need| !need.is_met()).map(|need| format!("no {need:?}"))
            }
        };
        match excuse {
            Some(excuse) if env::var_os("PICKRATE_TEST_STRICT").is_some() => Err(excuse.into()),
            Some(excuse) => Ok(Completion::ignored_with(excuse)),
            None => {
                // Named after the test, for its panics and for a test that starts a copy of itself.
                let running =
                    thread::Builder::new().name(self.name().to_owned()).spawn(self.run)?;
                running.join().map(|()| Completion::Completed).map_err(|panic| {
                    let formatted = panic.downcast_ref::<String>().map(String::as_str);
                    formatted.or(panic.downcast_ref().copied()).unwrap_or("it panicked").into()
                })
            }
        }
    }
}

/// Its filter may be several, with commas between them.
pub(crate) fn run() -> std::process::ExitCode {
    let mut tests = Vec::from_iter(inventory::iter::<Test>);
    if Need::Release.is_met() {
        tests.retain(|test| test.guards_a_release());
    }
    tests.sort_by_key(|test| test.path);
    let trial = |test: &'static Test| Trial::ignorable_test(test.name(), || test.timed());
    let mut arguments = Arguments::from_args();
    if let Some(filters) = arguments.filter.take_if(|filter| filter.contains(',')) {
        tests.retain(|test| filters.split(',').any(|filter| test.name().contains(filter)));
    }
    libtest_mimic::run(&arguments, tests.into_iter().map(trial).collect()).exit_code()
}
