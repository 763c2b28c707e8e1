//! Makes a run's transcript, with what was learnt of it beside its turns.

use std::collections::BTreeMap;

use pickrate_core::task::workspace::Findings;
use pickrate_core::transcript::{Cap, Ending, Fault, FaultKind, Transcript};
use pickrate_core::wire::Failure;
use pickrate_core::{limits, text};
use pickrate_relay::tunnel::Exit;

use super::Progress;
use super::ending::used_up;
use crate::provider::Halt;

/// What the transcript says beside the turns, or what can change its ending.
#[derive(Default)]
pub(in crate::gateway) struct Notes {
    findings: Option<Result<Findings, String>>,
    cuts: Vec<String>,
    pub discarded_replies: u32,
    pub(super) was_settled_early: bool,
    /// Why each sub-agent's last request was refused, keyed by `Request::opening`, which identifies the sub-agent.
    pub(super) subtask_refusals: BTreeMap<u64, Failure>,
    pub(super) exit: Option<Exit>,
    /// Whether the sandbox was given up for passing its limit on disk.
    pub(super) is_out_of_disk: bool,
    /// The run's time when it ended.
    pub(super) seconds: f64,
}

impl Progress {
    pub(in crate::gateway) fn call_too_large(&mut self) {
        self.cut(format!(
            "a message to a stub was over the limit of {} MiB",
            limits::MCP_MESSAGE_BYTES >> 20
        ));
    }

    pub(super) fn cut(&mut self, note: String) {
        if !self.notes.cuts.contains(&note) {
            self.notes.cuts.push(note);
        }
    }

    pub(crate) fn inspected(&mut self, findings: Result<Findings, String>) {
        self.notes.findings = Some(findings);
    }

    pub(crate) fn exit(&self) -> Option<&Exit> {
        self.notes.exit.as_ref()
    }

    pub(crate) fn transcript(&self) -> Result<Transcript, Halt> {
        let unended = || Ok(Ending::Error(FaultKind::Tunnel.because("the run was abandoned")));
        let ending = match (self.end.clone().unwrap_or_else(unended)?, &self.notes.exit) {
            // A harness that is starved of memory or processes often stalls, and is then killed by the clock.
            (Ending::Capped { cap: Cap::Time }, Some(exit)) => {
                Ending::Capped { cap: used_up(exit).unwrap_or(Cap::Time) }
            }
            (
                Ending::Error(Fault { kind: kind @ (FaultKind::Crash | FaultKind::Hang), detail }),
                Some(exit),
            ) if !exit.output.trim().is_empty() => Ending::Error(
                kind.because(format!("{detail}. Its output ended: {}", exit.output.trim())),
            ),
            (ending, _) => ending,
        };
        // An unchecked workspace or a refused sub-agent means missing data, so the run is an error.
        let ending = match (ending, &self.notes.findings) {
            (error @ Ending::Error(_), _) => error,
            _ if let Some(failure) = self.notes.subtask_refusals.values().next() => Ending::Error(
                FaultKind::Provider
                    .because(format!("a sub-agent's request was refused with {failure}")),
            ),
            (_, Some(Err(cause))) => Ending::Error(FaultKind::Setup.because(cause)),
            // Another attempt would let the agent choose anew, so the checks on the workspace stay open.
            (_, None) if self.rules.inspects && self.notes.is_out_of_disk => {
                Ending::Capped { cap: Cap::Disk }
            }
            (_, None) if self.rules.inspects => Ending::Error(
                FaultKind::Tunnel.because("the sandbox was lost before its workspace was checked"),
            ),
            (ending, _) => ending,
        };
        let mut transcript = self.recorder.transcript(ending, self.notes.seconds);
        transcript.workspace = self.notes.findings.clone().and_then(Result::ok).unwrap_or_default();
        transcript.was_settled_early = self.notes.was_settled_early;
        transcript.discarded_replies = self.notes.discarded_replies;
        transcript.cuts.extend(self.notes.cuts.clone());
        let found = &transcript.workspace;
        transcript.cuts.extend(found.files.keys().filter(|path| found.is_cut(path)).map(|path| {
            format!("only the first {} MiB of `{path}` was read", limits::CHECKED_FILE_BYTES >> 20)
        }));
        if let Some(changes) = &found.changes {
            let paths = text::first_few(changes.not_in_the_diff.clone(), 5, ", ");
            transcript.cuts.extend((!paths.is_empty()).then(|| {
                format!("the diff lacks the changed files that are not text, or too large: {paths}")
            }));
            transcript.cuts.extend(
                changes
                    .is_cut
                    .then(|| format!("only {} changed files are listed", limits::CHANGED_PATHS)),
            );
        }
        Ok(transcript)
    }
}
