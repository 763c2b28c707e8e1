//! What a reader must know before acting on a job's numbers.

use std::collections::BTreeMap;

use super::Results;
use crate::job::{Base, Job, RunId};
use crate::scoring::score::Judgement;
use crate::stats::{self, Amount, GateStatus};
use crate::tally::{RunRecord, Status};
use crate::task::prompt::{Class, GUESSED_TAG, STARTER_TAG};
use crate::text::{self, count};
use crate::transcript::{Cap, Ending};
use crate::wire::model::Model;

impl Results {
    pub(super) fn warn(&mut self, job: &Job, runs: &[RunRecord]) {
        let grave = important(job, self, runs);
        let minor = minor(job, self);
        self.grave_warnings = grave.len();
        self.warnings = [grave, minor].concat();
    }
}

/// Those that could change what a reader does with the numbers.
fn important(job: &Job, results: &Results, runs: &[RunRecord]) -> Vec<String> {
    let mut warnings = Vec::new();
    warnings.extend(simulated(job));
    warnings.extend(tasks_left_out(job));
    warnings.extend(starters(job));
    warnings.extend(guessed(job));
    warnings.extend(reused_sealed_prompts(results));
    warnings.extend(unfinished(results, runs));
    warnings.extend(lost(results, runs));
    warnings.extend(judge(results));
    warnings.extend(job.cautions());
    warnings.extend(super::validity::warnings(job, results, runs));
    warnings.extend(capped(job, results));
    let direct = results
        .funnels
        .iter()
        .filter(|row| row.class == Class::Direct && row.tag.is_none() && row.runs > 0)
        .filter(|row| {
            job.suite.variants.iter().any(|own| own.name == row.variant && own.can_be_used())
        });
    for row in direct.filter(|row| row.called == 0 && results.job.status != Status::Running) {
        warnings.push(format!(
            "No direct prompt reached the {} for agent {} in variant {}. That usually means a \
             broken set-up, not a bad wording: read one of those runs with `pickrate show`.",
            job.suite.variants[0].subject.noun(),
            row.agent,
            row.variant
        ));
    }
    if job.suite.live.as_ref().is_some_and(|live| !live.writes.is_empty()) && results.job.errors > 0
    {
        warnings.push(
            "A run that failed after a write to the live server is tried again only with `resume \
             --retry-writes`."
                .to_owned(),
        );
    }
    warnings.extend(nothing_solved(results));
    warnings.extend(cost(results));
    warnings.extend(missed_flex(results));
    if results.gate.as_ref().is_some_and(|gate| gate.status == GateStatus::Suspect)
        && results.job.status != Status::Running
    {
        warnings.push(format!(
            "The gate needs a rerun to decide. Make it with `pickrate resume {}`.",
            results.job.id
        ));
    }
    warnings
}

/// Those that explain the numbers, or say how to make them better.
fn minor(job: &Job, results: &Results) -> Vec<String> {
    let mut warnings =
        Vec::from_iter(unchecked_judge(results).into_iter().chain(job.unshown.clone()));
    if job.suite.uses_the_base() && job.recipes.iter().any(|recipe| recipe.base == Base::Host) {
        warnings.push(
            "The image's base was assembled from the host's shell and core utilities, as it is where no container \
             registry answers. It lacks curl and Python, so the shell is a weaker rival than usual."
                .to_owned(),
        );
    }
    warnings
}

fn capped(job: &Job, results: &Results) -> Option<String> {
    let mut caps: BTreeMap<&str, usize> = BTreeMap::new();
    for (cap, runs) in results.arms.iter().flat_map(|arm| &arm.capped) {
        *caps.entry(cap).or_default() += runs;
    }
    // Every metric of these runs was settled.
    caps.remove(Cap::Fault.name());
    let runs = count(caps.values().sum::<usize>(), "run");
    let has_one_cap =
        job.suite.prompts.iter().all(|own| job.suite.caps(Some(own)).turns == job.suite.max_turns);
    let which = match Vec::from_iter(caps.into_keys()).as_slice() {
        [] => return None,
        [cap] if *cap == Cap::Turns.name() && has_one_cap => {
            format!(", so rates mean \"within {}\"", count(job.suite.max_turns, "turn"))
        }
        names => format!(" ({})", names.join(", ")),
    };
    Some(format!("{runs} hit a cap{which}: an answer still open at the cap counts as no."))
}

fn cost(results: &Results) -> Vec<String> {
    let agents = &results.job.agent_spend;
    let judge = &results.job.judge_spend;
    let estimated = agents.estimated + judge.estimated;
    let undercounted = agents.undercounted + judge.undercounted;
    let estimate = (estimated > 0).then(|| {
        format!(
            "${:.4} of the cost is an estimate, for {} with a cut or abandoned reply, no token count, or a web search \
             of no known fee.",
            agents.estimated_usd + judge.estimated_usd,
            count(estimated, "request")
        )
    });
    let bound = (undercounted > 0).then(|| {
        format!(
            "The provider broke off {} that it may still bill, so the cost is a lower bound.",
            count(undercounted, "answer")
        )
    });
    estimate.into_iter().chain(bound).filter(|_| results.job.cost_usd.is_some()).collect()
}

fn nothing_solved(results: &Results) -> Option<String> {
    let tasks = || results.funnels.iter().filter(|row| row.class == Class::Task && row.runs > 0);
    let none_is_solved = tasks().next().is_some() && tasks().all(|row| row.correct == Some(0));
    let mut rewards = results.amounts.iter().filter(|row| row.amount == Amount::Reward);
    let none_earned = rewards.all(|row| row.mean == Some(0.0));
    (none_is_solved && none_earned && results.job.status == Status::Complete).then(|| {
        "No run solved any task, so the job cannot show what helps. Read one with `pickrate show`: the set-up may be broken."
            .to_owned()
    })
}

fn missed_flex(results: &Results) -> Option<String> {
    let missed = results.job.agent_spend.missed_flex;
    (missed > 0).then(|| {
        let requests = count(missed, "request");
        format!("`tier: flex` saved nothing on {requests}, whose replies did not name that tier.")
    })
}

fn simulated(job: &Job) -> Option<String> {
    let suite = &job.suite;
    let agents: Vec<&str> =
        suite.agents.iter().filter(|a| a.model.is_simulated()).map(|a| a.name.as_str()).collect();
    let judge = suite.has_simulated_judge();
    let user = suite.user.as_ref().is_some_and(Model::is_simulated);
    let whose = match agents.len() {
        0 if judge => "The judge is simulated: judged metrics".to_owned(),
        0 if user => "The user's model is simulated: the rates of prompts with a goal".to_owned(),
        0 => return None,
        all if all == suite.agents.len() => "The model is simulated: these numbers".to_owned(),
        _ if judge => {
            format!("The judge and the model of {} are simulated: their numbers", agents.join(", "))
        }
        _ => format!("The model of {} is simulated: its numbers", agents.join(", ")),
    };
    Some(format!("{whose} show the pipeline, not a real model's behaviour."))
}

fn tasks_left_out(job: &Job) -> Option<String> {
    let tasks = &job.suite.left_out.tasks;
    let named =
        tasks.iter().map(|task| format!("`{}`: {}", task.id, text::brief(&task.reason, 160)));
    (!tasks.is_empty()).then(|| {
        format!(
            "Left out before any run: {}. {}",
            count(tasks.len(), "task"),
            text::first_few(named, 3, "; ")
        )
    })
}

fn guessed(job: &Job) -> Option<String> {
    let guessed = job
        .suite
        .prompts
        .iter()
        .filter(|prompt| prompt.tags.iter().any(|tag| tag == GUESSED_TAG))
        .count();
    (guessed > 0).then(|| {
        format!(
            "The class of {} is a guess by `pickrate import`. Check each, and remove its tag \
             `{GUESSED_TAG}`.",
            count(guessed, "prompt")
        )
    })
}

fn reused_sealed_prompts(results: &Results) -> Option<String> {
    let sealed = &results.tune.as_ref().filter(|tune| tune.winner.is_some())?.sealed;
    (sealed.number > 1).then(|| {
        format!(
            "This is final number {} on these sealed prompts, so its test is that many times as \
             strict. New prompts would mend that.",
            sealed.number
        )
    })
}

fn starters(job: &Job) -> Option<String> {
    let prompts = &job.suite.prompts;
    let starters = prompts.iter().filter(|prompt| prompt.tags.iter().any(|tag| tag == STARTER_TAG));
    Some(starters.count()).filter(|starters| *starters > 0).map(|starters| {
        if prompts.iter().all(|prompt| prompt.task.is_some()) {
            return "The starter task only shows that the suite runs: replace it with real work."
                .to_owned();
        }
        format!(
            "Starter prompts are {starters} of the {}. They use the catalog's own words, so they \
             flatter it: replace them with your users'.",
            prompts.len()
        )
    })
}

fn unfinished(results: &Results, runs: &[RunRecord]) -> Option<String> {
    let job = &results.job;
    let progress = format!("{} of {} runs have ended", job.done, job.planned);
    let finish = format!("Finish it with `pickrate resume {}`.", job.id);
    let lost = runs.iter().filter(|run| run.is_lost()).count() as u32;
    match job.status {
        Status::Complete => None,
        Status::Running => Some(format!("The job is still running: {progress}.")),
        Status::Incomplete if !stats::too_many_lost(lost, job.done as u32 - lost) => {
            Some("The judge gave no answer in the whole job.".to_owned())
        }
        Status::Incomplete => {
            Some("Over 10% of the runs were lost, which is too many to trust the rest.".to_owned())
        }
        Status::Interrupted | Status::Cancelled => {
            Some(format!("The job was {}: {progress}. {finish}", job.status.name()))
        }
        Status::Stopped => Some(format!(
            "The job stopped: {}. {progress}. {finish}",
            job.reason.as_deref()?.trim_end_matches('.')
        )),
    }
}

fn lost(results: &Results, runs: &[RunRecord]) -> Vec<String> {
    let job = &results.job;
    let scores = || {
        runs.iter().filter_map(|run| {
            Some((RunId { job: job.id.clone(), number: run.number }, run.score.as_ref()?))
        })
    };
    let which =
        if results.stopped.is_some() { " those that the early stop did not rest on" } else { "" };
    let first = scores().find(|(_, score)| matches!(score.ending, Ending::Error(_)));
    let error = first.map(|(id, score)| {
        format!(
            "{} ended in an error and left the rates; `pickrate resume {}` tries again{which}. \
             The first was {id}: {}",
            count(job.errors, "run"),
            job.id,
            text::brief(&score.ending.to_string(), 400)
        )
    });
    let mut failures =
        scores().flat_map(|(_, score)| score.judgements.values()).filter_map(|judgement| {
            match judgement {
                Judgement::Failed(reason) => Some(reason),
                Judgement::Probability(_) => None,
            }
        });
    // In a running job they may only be waiting for the judge.
    let unjudged = (job.unjudged > 0 && job.status != Status::Running).then(|| {
        format!(
            "The judge left {} unjudged, so metrics that need it show a range; `pickrate rescore {}` asks again.{}",
            count(job.unjudged, "run"),
            job.id,
            failures
                .next()
                .map(|reason| format!(" The first cause: {}", text::brief(reason, 400)))
                .unwrap_or_default()
        )
    });
    error.into_iter().chain(unjudged).collect()
}

/// A warning discredits the judge if labels show that its yes, or its no, is right less often than this.
const TRUSTED: f64 = 0.9;
/// A judge that says yes to every run is suspect once it has judged this many.
const ALIKE: u32 = 10;

fn judge(results: &Results) -> Vec<String> {
    let mut warnings = Vec::new();
    for row in &results.judge {
        let question = text::brief(&row.question, 100);
        if row.judged >= ALIKE && row.yes == row.judged {
            warnings
                .push(format!("The judge said yes to all {} runs for “{question}”.", row.judged));
        }
        let verdicts = [
            ("yes", row.labels_on_yes, row.agreement.yes_right),
            ("no", row.labels_on_no, row.agreement.no_right),
        ];
        for (verdict, labels, _) in verdicts.into_iter().filter(|(.., [_, most])| *most < TRUSTED) {
            warnings.push(format!(
                "The judge's {verdict} was right in only {} of {} for “{question}”. Do not act on metrics that use it.",
                labels.successes(),
                count(labels.runs(), "labelled run")
            ));
        }
    }
    warnings
}

fn unchecked_judge(results: &Results) -> Option<String> {
    let unchecked = results.judge.iter().filter(|row| row.labels().runs() == 0).count();
    (unchecked > 0).then(|| {
        format!(
            "The judge is unchecked on {}: label some of its runs with `pickrate label {}`.",
            count(unchecked, "question"),
            results.job.id
        )
    })
}
