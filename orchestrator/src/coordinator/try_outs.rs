//! Leaves out of a job the tasks whose verifiers cannot tell solved from unsolved.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use pickrate_core::digest;
use pickrate_core::suite::{LeftOutTask, Suite};
use pickrate_core::task::prompt::Prompt;
use pickrate_core::task::verifier::Task;
use pickrate_core::text::count;
use pickrate_worker::Sound;

use serde_json::json;

use super::{AgentSetup, Event};
use crate::error::{Error, Result};
use crate::setup::AgentImages;

/// Progress is told each time that this many more tasks have been tried.
const PROGRESS_STEP: usize = 5;

impl AgentSetup<'_> {
    /// The suite with only its sound tasks. `images` are each agent's.
    pub(super) async fn try_the_tasks(&self, images: &[AgentImages]) -> Result<Suite> {
        let Self { coordinator, suite, .. } = *self;
        let tasks = suite.prompts.iter().filter(|prompt| prompt.verifier().is_some()).count();
        let observer = coordinator.reporter.preparation();
        // Try-outs wait on no model. With many to a core, sound tests would pass their time limits.
        let at_once = coordinator.slots.min(2 * crate::capacity::cores());
        let activity = format!("Trying {} untouched and solved", count(tasks, "task"));
        if tasks > 0 {
            observer(&activity, None);
        }
        let done = AtomicUsize::new(0);
        let try_one = async |prompt: &Prompt| {
            prompt.verifier()?;
            let mut named = prompt.workspaces().filter_map(|own| own.image.as_ref());
            let tried =
                match named.find_map(|name| images.iter().find_map(|own| own.unusable.get(name))) {
                    Some(why) => Ok(Err(why.clone())),
                    // A try-out starts no harness, so any agent's images serve.
                    None => self.try_out(prompt, &images[0]).await,
                };
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if done.is_multiple_of(PROGRESS_STEP) {
                observer(&format!("{activity}: {done} done"), None);
            }
            Some(tried)
        };
        // Every try-out runs to its end, so that its container is removed.
        let tried: Vec<_> =
            stream::iter(&suite.prompts).map(try_one).buffered(at_once).collect().await;
        drop(observer);
        let mut sound = Suite { prompts: Vec::new(), ..suite.clone() };
        for (mut prompt, tried) in suite.prompts.iter().cloned().zip(tried) {
            match tried.transpose()? {
                None => sound.prompts.push(prompt),
                Some(Ok(Sound { makes_its_program, part_of_the_reward })) => {
                    if let Some(reward) = part_of_the_reward {
                        coordinator.reporter.report(Event::Warning(&format!(
                            "the solution of `{}` earns only {reward}, and solved takes 1, so go by its reward",
                            prompt.id
                        )));
                    }
                    prompt.task = prompt.task.map(|task| Task { makes_its_program, ..task });
                    sound.prompts.push(prompt);
                }
                Some(Err(reason)) => {
                    sound.left_out.tasks.push(LeftOutTask { id: prompt.id, reason })
                }
            }
        }
        let kept = HashSet::<String>::from_iter(sound.own_images().into_keys().cloned());
        sound.builds.retain(|name, _| kept.contains(name));
        let reasons =
            sound.left_out.tasks.iter().map(|task| format!("`{}`: {}", task.id, task.reason));
        if suite.has_tasks() && !sound.has_tasks() {
            let reasons = Vec::from_iter(reasons).join("\n  ");
            return Err(Error::Usage(format!(
                "no task passed its try-out, so nothing was run:\n  {reasons}"
            )));
        }
        reasons.for_each(|reason| {
            coordinator.reporter.report(Event::Warning(&format!("left out the task {reason}")))
        });
        Ok(sound)
    }

    async fn try_out(
        &self,
        prompt: &Prompt,
        images: &AgentImages,
    ) -> Result<Result<Sound, String>> {
        let image = images.of(prompt);
        let Self { coordinator, id, lease, suite, .. } = *self;
        let workspace = suite.workspace_of(&suite.variants[0], Some(prompt));
        let inputs = json!([
            image.id,
            images.of_its_verifier(prompt).map(|own| &own.id),
            workspace.files.digest(),
            workspace.is_a_commit,
            workspace.setup,
            workspace.network,
            workspace.environment,
            prompt.task
        ]);
        drop(workspace);
        let digest = digest::sha256(inputs.to_string().as_bytes());
        if let Some(sound) = coordinator.store.sound_task(&digest).await? {
            return Ok(Ok(sound));
        }
        let labels = coordinator.store.labels_for(id, lease.label());
        let tried = self
            .preflight(0, image, &labels)
            .try_out(prompt, images.of_its_verifier(prompt))
            .await?
            .map_err(|flaw| flaw.why);
        // One that earns a part is tried for each job, so that each gives its warning.
        if let Ok(sound @ Sound { part_of_the_reward: None, .. }) = tried {
            coordinator.store.add_sound_task(&digest, sound).await?;
        }
        Ok(tried)
    }
}
