//! Labels: answers to the judge's questions from someone or something else, by which the judge is checked.

use std::collections::HashMap;

use crate::input::{File, Problem, delimited};
use crate::job::{JobId, RunId};
use crate::scoring::score::Judgement;
use crate::suite::Suite;
use crate::tally::{Label, RunRecord};
use crate::{digest, text};

/// A sample is shuffled in stretches, each with up to this many yes and this many no verdicts for each question.
const STRETCH: usize = 5;
const LABELLER_CHARACTERS: usize = 200;

/// One of the judge's answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict<'a> {
    pub run: u32,
    pub question: &'a str,
    pub probability: f64,
    pub yes: bool,
    /// Whether the run's prompt is held out, in which case nobody is asked to label it.
    pub holdout: bool,
}

pub fn verdicts<'a>(suite: &'a Suite, runs: &'a [RunRecord]) -> impl Iterator<Item = Verdict<'a>> {
    let scores = runs.iter().filter(|run| !run.is_rerun(suite));
    let scores = scores.filter_map(|run| {
        Some((run.number, suite.prompts[run.run.prompt].holdout, run.score.as_ref()?))
    });
    scores.flat_map(move |(run, holdout, score)| {
        score.judgements.iter().filter_map(move |(question, judgement)| {
            let Judgement::Probability(probability) = *judgement else { return None };
            let yes = probability >= suite.judge.as_ref()?.threshold;
            Some(Verdict { run, question, probability, yes, holdout })
        })
    })
}

/// The verdicts that have no label yet, in the order to label them.
///
/// However few are taken from the start, they are a random sample with each question, and its yes
/// and its no, about equally often. The order does not give the verdicts away.
pub fn sample<'a>(suite: &'a Suite, runs: &'a [RunRecord], labels: &[Label]) -> Vec<Verdict<'a>> {
    let draw = |purpose, verdict: &Verdict<'_>| {
        digest::derive(suite.seed, &[purpose, &verdict.run.to_string(), verdict.question])
    };
    let mut all: Vec<Verdict<'a>> =
        verdicts(suite, runs).filter(|verdict| !verdict.holdout).collect();
    all.sort_by_cached_key(|verdict| draw("sample", verdict));
    let mut drawn: HashMap<_, usize> = HashMap::new();
    let mut stretch = |verdict: &Verdict<'a>| {
        let before = drawn.entry((verdict.question, verdict.yes)).or_default();
        *before += 1;
        (*before - 1) / STRETCH
    };
    let mut placed: Vec<_> =
        all.into_iter().map(|v| ((stretch(&v), draw("order", &v)), v)).collect();
    placed.sort_by_key(|(place, _)| *place);
    let done: std::collections::HashSet<_> =
        labels.iter().map(|label| (label.run, &*label.question)).collect();
    let left = placed.into_iter().map(|(_, verdict)| verdict);
    left.filter(|verdict| !done.contains(&(verdict.run, verdict.question))).collect()
}

/// A labeller's name, as it is stored.
pub fn labeller(written: &str) -> Result<String, &'static str> {
    Some(text::brief(written, LABELLER_CHARACTERS))
        .filter(|name| !name.is_empty())
        .ok_or("say who or what gives the labels")
}

pub fn answer(written: &str) -> Option<bool> {
    match written.trim().to_lowercase().as_str() {
        "yes" | "y" | "true" | "1" => Some(true),
        "no" | "n" | "false" | "0" => Some(false),
        _ => None,
    }
}

/// What a file of labels is checked against.
pub struct Import<'a> {
    pub job: &'a JobId,
    pub verdicts: Vec<Verdict<'a>>,
    /// The labeller for rows that name none.
    pub by: Option<&'a str>,
}

impl Import<'_> {
    /// Reads a file of labels. Rows with no label are skipped, and any other row that does not fit the job is an error.
    pub fn read(&self, file: &File) -> Result<Vec<Label>, Problem> {
        let column = |header: &delimited::Header, name: &str| {
            header.headings.iter().position(|heading| heading.trim().eq_ignore_ascii_case(name))
        };
        let header = delimited::headers(file)
            .find(|header| column(header, "run").and(column(header, "label")).is_some())
            .ok_or_else(|| {
                file.problem(
                    Some(1),
                    "no header has the columns `run` and `label`; the others are question and by",
                )
            })?;
        let columns = ["run", "question", "label", "by"].map(|name| column(&header, name));
        let mut asked: HashMap<u32, Vec<&str>> = HashMap::new();
        self.verdicts.iter().for_each(|v| asked.entry(v.run).or_default().push(v.question));

        let mut labels = Vec::new();
        let mut given = HashMap::new();
        for (line, record) in delimited::rows(file, &header)? {
            let cells = columns
                .map(|place| place.and_then(|place| record.get(place)).unwrap_or_default().trim());
            let problem = |message| file.problem(Some(line), message);
            let Some(label) = self.label(cells, &asked).map_err(problem)? else { continue };
            let key = (label.run, label.question.clone(), label.by.clone());
            if let Some((other, _)) =
                given.insert(key, (line, label.yes)).filter(|(_, yes)| *yes != label.yes)
            {
                return Err(problem(format!(
                    "line {other} gives this run the opposite label, from the same labeller"
                )));
            }
            labels.push(label);
        }
        Ok(labels)
    }

    fn label(
        &self,
        [run, question, label, by]: [&str; 4],
        asked: &HashMap<u32, Vec<&str>>,
    ) -> Result<Option<Label>, String> {
        if label.is_empty() {
            return Ok(None);
        }
        let yes = answer(label).ok_or_else(|| {
            format!("the label `{}` is neither yes nor no", text::brief(label, 40))
        })?;
        let id: RunId =
            run.parse().map_err(|cause| format!("the run `{}`: {cause}", text::brief(run, 40)))?;
        if !self.job.0.starts_with(&id.job.0) {
            return Err(format!(
                "run {id} is not of job {}; name its job, as in `pickrate label {} --import FILE`",
                self.job, id.job
            ));
        }
        let questions = asked
            .get(&id.number)
            .ok_or_else(|| format!("the judge gave no verdict on run {run}"))?;
        // Spreadsheets and the export change a question's spacing, and the marks at its start.
        let words = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let exact = questions.iter().find(|asked| **asked == question);
        let mut fitting =
            questions.iter().filter(|asked| question.is_empty() || words(asked) == words(question));
        let question = match (exact, fitting.next(), fitting.next()) {
            (Some(question), ..) | (_, Some(question), None) => question,
            _ => {
                return Err(format!(
                    "`question` must be one that run {run} was judged on: {}",
                    text::brief(&questions.join(" or "), 400)
                ));
            }
        };
        let by = Some(text::unguarded(by)).filter(|by| !by.is_empty()).or(self.by);
        let by = labeller(by.unwrap_or_default())
            .map_err(|cause| format!("{cause}, in a `by` column or with --by"))?;
        Ok(Some(Label { run: id.number, question: (*question).to_owned(), yes, by }))
    }
}
