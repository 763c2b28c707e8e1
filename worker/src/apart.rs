//! A task whose verifier has a container of its own, which gets nothing of the agent's but the task's artifacts.

use std::sync::Arc;

use pickrate_core::folder::Folder;
use pickrate_core::harness::{Installation, Launch};
use pickrate_core::task::harbor::Apart;
use pickrate_core::task::verifier::{Verification, Verifier};
use pickrate_core::task::workspace::{Inspection, Ran};
use pickrate_core::transcript::Ending;

use crate::Attempt;
use crate::attempt::{Ended, Work};
use crate::control::Launcher;
use crate::provider::Halt;
use crate::sandbox::Image;

/// How often the verifier's container is tried, since the agent's run has been paid for.
const TRIES: usize = 3;

impl Attempt<'_> {
    /// Does `work` in a sandbox, and has it verified there or in another.
    pub(crate) async fn supervise(
        &self,
        installation: Arc<Installation>,
        launch: Launcher,
        work: Work,
    ) -> Result<Ended, Halt> {
        let Some((apart, image)) = self.verifier.and_then(Verifier::apart).zip(self.verifier_image)
        else {
            return self.in_one_sandbox(installation, launch, work).await;
        };
        let inspection =
            Inspection { artifacts: apart.artifacts.clone(), ..self.inspection.clone() };
        let unverified = Attempt { inspection, verifier: None, ..self.clone() };
        let mut ended = unverified.in_one_sandbox(installation, launch, work).await?;
        let verified = match ended.artifacts.take() {
            Some(_) if matches!(ended.transcript.ending, Ending::Error(_)) => return Ok(ended),
            Some(Ok(artifacts)) => self.verify_apart(apart, image, artifacts).await?,
            Some(Err(cause)) => Err(cause),
            None => return Ok(ended),
        };
        let unknown = |output| Verification {
            ran: Ran { status: None, output },
            reward: None,
            put_back: Vec::new(),
        };
        ended.transcript.workspace.verification = Some(verified.unwrap_or_else(unknown));
        Ok(ended)
    }

    async fn verify_apart(
        &self,
        apart: &Apart,
        image: &Image,
        gathered: Folder,
    ) -> Result<Result<Verification, String>, Halt> {
        // The agent was root where they were gathered, and could have added any path.
        let source_of = |path: &str| {
            let is_within = |source: &&String| {
                std::path::Path::new(path).starts_with(source)
                    && !path.split('/').any(|part| part == "..")
            };
            apart.artifacts.iter().map(|artifact| &artifact.source).find(is_within).cloned()
        };
        let declared = gathered.entries().filter(|(path, _)| source_of(path).is_some());
        let installed =
            Folder::from_iter(declared.map(|(path, entry)| (path.clone(), entry.clone())));
        let removed = indexmap::IndexSet::<String>::from_iter(
            installed.entries().filter_map(|(path, _)| source_of(path)),
        );
        let attempt = Attempt {
            workspace: apart.workspace.clone(),
            inspection: Inspection { is_of_a_task: true, ..Inspection::default() },
            image,
            spares: None,
            ..self.clone()
        };
        let mut cause = String::new();
        for _ in 0..TRIES {
            let installed = installed.clone();
            let removed = Vec::from_iter(removed.clone());
            let launch = move |places: &_, _: Option<&str>| {
                Ok(Launch {
                    installed: installed.clone(),
                    removed: removed.clone(),
                    ..Launch::of_a_solution(None, places)
                })
            };
            let ended =
                attempt.in_one_sandbox(Arc::default(), Box::new(launch), Work::OfACommand).await?;
            match ended.transcript.workspace.verification {
                Some(verification) => return Ok(Ok(verification)),
                None => cause = format!("its container ended as {}", ended.transcript.ending),
            }
        }
        Ok(Err(cause))
    }
}
