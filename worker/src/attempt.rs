//! Starts a sandbox, serves it until the run has ended, and destroys it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use futures_util::future::OptionFuture;
use pickrate_core::folder::Folder;
use pickrate_core::harness::{Agent, Discovery, Installation, Launch, Leg, Message, Places};
use pickrate_core::limits;
use pickrate_core::server::catalog::Listing;

use pickrate_core::suite::{Caps, Suite, Variant};
use pickrate_core::task::verifier::Verifier;
use pickrate_core::task::workspace::{COMMAND_TIME, Inspection, Workspace};
use pickrate_core::transcript::{Fault, FaultKind, Recorder, Transcript};
use pickrate_relay::tunnel::{self, Exit, Orders};
use pickrate_stubs::mcp::Responder;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::control::{Control, Launcher};
use crate::gateway::{Gateway, Progress, Rules, Settles, Step, Stubs, Twin, Twins};
use crate::inside::InsideServer;
use crate::provider::{Halt, LONGEST_QUEUE, Ledger, Upstream};
use crate::sandbox::{Image, Instance, Labels, Loss, Request, Rights, Sandbox, Spares, Stream};
use crate::tunnel::serve;
use crate::{Timing, User, causes, lock};

/// How long the relay is given to kill the harness and report its exit.
const TIME_TO_REPORT_EXIT: Duration = Duration::from_secs(5);

/// What a sandbox's lifetime allows for a provider's back-off and retries, during which the run's clock stops.
const PROVIDER_WAITS: Duration = Duration::from_secs(3600);
/// What a task's set-up may take, beside the time to start up.
const TASK_SET_UP: Duration = Duration::from_secs(600);

/// One try at a run.
#[derive(Clone)]
pub struct Attempt<'a> {
    pub suite: &'a Suite,
    pub agent: &'a Agent,
    pub variant: &'a Variant,
    pub prompt: &'a str,
    pub user: User,
    pub seed: u64,
    /// The discovery mode that every turn must be in. `None` while the mode is not yet known.
    pub discovery: Option<Discovery>,
    pub upstream: Upstream,
    pub twins: Option<Twins>,
    /// Present for an agent with `stop: settled`.
    pub is_settled: Option<Settles>,
    pub workspace: Workspace,
    pub inspection: Inspection,
    pub verifier: Option<&'a Verifier>,
    /// Present if the verifier runs in a container of its own.
    pub verifier_image: Option<&'a Image>,
    pub caps: Caps,
    /// Answers calls to the tools of the server under test that have no replies of their own.
    pub responder: Option<Arc<dyn Responder>>,
    /// Where to put what a server inside the sandbox lists, when it is first called.
    pub listing: Option<Arc<OnceLock<Listing>>>,
    pub ledger: Arc<dyn Ledger>,
    pub sandbox: &'a Sandbox,
    pub spares: Option<&'a Spares>,
    /// Whether another run is to come, so that this attempt should start a spare container for it.
    pub followed: bool,
    pub image: &'a Image,
    pub labels: Labels,
    pub timing: Timing,
    /// Ends the attempt at once, with a [`Halt`].
    pub abort: CancellationToken,
}

/// What runs in a sandbox.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Work {
    OfAnAgent,
    /// A command that needs no model and no server, and ends the attempt by its exit.
    OfACommand,
}

/// What a sandbox left.
pub(crate) struct Ended {
    pub transcript: Transcript,
    pub exit: Option<Exit>,
    pub artifacts: Option<Result<Folder, String>>,
}

impl Attempt<'_> {
    /// Makes the attempt. If the sandbox, harness or provider fails, the result is a transcript that ends in an error.
    pub async fn run(&self) -> Result<Transcript, Halt> {
        let installation = match self.suite.installation(self.agent, self.variant) {
            Ok(installation) => Arc::new(Installation {
                is_for_a_task: self.inspection.is_of_a_task,
                ..installation
            }),
            Err(problem) => return Ok(Transcript::failed(FaultKind::Setup.because(problem))),
        };
        let agent = self.agent.clone();
        let setup = self.variant.setup.clone();
        let prompt = self.prompt.to_owned();
        let seed = self.seed;
        let installed = installation.clone();
        let first = if self.user.most_messages() > 0 { Leg::First } else { Leg::Only };
        let launch = move |places: &Places, follow_up: Option<&str>| {
            let (text, leg) = follow_up.map_or((&*prompt, first), |message| (message, Leg::Later));
            Launch::of_a_run(&agent, &setup, &installed, places, Message { text, seed, leg })
        };
        self.supervise(installation, Box::new(launch), Work::OfAnAgent)
            .await
            .map(|ended| ended.transcript)
    }

    pub(crate) async fn in_one_sandbox(
        &self,
        installation: Arc<Installation>,
        launch: Launcher,
        work: Work,
    ) -> Result<Ended, Halt> {
        let request = Request {
            image: self.image,
            labels: &self.labels,
            rights: Rights::of(&self.workspace),
            patience: self.timing.startup,
            lifetime: self.lifetime(),
            abort: &self.abort,
        };
        let stopped = || Halt("the run was stopped".into());
        let (stream, instance) = match self.start(&request).await {
            Ok(started) => started,
            Err(_) if self.abort.is_cancelled() => return Err(stopped()),
            Err(fault) => {
                return Ok(Ended {
                    transcript: Transcript::failed(fault),
                    exit: None,
                    artifacts: None,
                });
            }
        };
        let inside = self
            .suite
            .inside
            .as_ref()
            .filter(|_| self.variant.has_the_server() && work == Work::OfAnAgent);
        let (server, carrying) = inside
            .map(|inside| {
                InsideServer::new(
                    inside.timeout,
                    self.variant.renamed_from.clone(),
                    self.listing.clone(),
                )
            })
            .unzip();
        let gateway = self.gateway(installation, server, work);
        let workspace = self.workspace.clone();
        let inspection = self.inspection.clone();
        let inside = inside.cloned();
        let orders = Orders { launch: Launch::default(), workspace, inspection, inside };
        let (control, routes) = Control::new(
            gateway.clone(),
            self.image.clone(),
            orders,
            self.verifier.cloned(),
            launch,
        );
        // Escaped as JSON, one byte of a checked file can take up to six.
        let limit = DefaultBodyLimit::max(7 * limits::INSPECTIONS * limits::CHECKED_FILE_BYTES);
        let routes = routes
            .merge(carrying.unwrap_or_default())
            .layer(limit)
            .nest(tunnel::HARNESS, gateway.routes());
        let tunnel = Box::pin(serve(stream, routes, self.timing.lease));
        let artifacts = control.artifacts.clone();
        let aborted = self.serve_until_ended(&gateway, &request, &instance, tunnel, control).await;
        match self.spares {
            Some(spares) => spares.discard(instance).await,
            None => instance.destroy().await,
        }
        let progress = lock(&gateway.progress);
        if aborted {
            Err(stopped())
        } else {
            let transcript = Transcript {
                state: gateway.stubs.own.changes(),
                sharing: gateway.twin.as_ref().and_then(Twin::sharing),
                ..progress.transcript()?
            };
            Ok(Ended {
                transcript,
                exit: progress.exit().cloned(),
                artifacts: artifacts.get().cloned(),
            })
        }
    }

    /// Serves the tunnel until the run has ended and the relay has sent its last report. Returns
    /// `true` if the attempt was aborted first.
    async fn serve_until_ended(
        &self,
        gateway: &Gateway,
        request: &Request<'_>,
        instance: &Instance,
        mut tunnel: impl Future<Output = std::io::Result<()>> + Unpin,
        control: Control,
    ) -> bool {
        let mut open = true;
        let mut aborted = false;
        let mut to_replenish = self.spares.filter(|_| self.followed);
        let user = tokio::sync::Mutex::new(self.user.clone());
        let mut answering = None;
        let mut out_of_disk = std::pin::pin!(instance.runs_out_of_disk());
        while !aborted {
            let step = lock(&gateway.progress).step();
            let time = match step {
                Step::Ended => break,
                Step::Wait(time) => time,
                Step::Answer(words) => {
                    control.stop_the_harness();
                    let user = &user;
                    answering.get_or_insert_with(|| {
                        Box::pin(async move {
                            let twin = gateway.twin.as_ref();
                            user.lock().await.answer_a_twin(&words, &*self.ledger, twin).await
                        })
                    });
                    PROVIDER_WAITS
                }
            };
            if let Some(spares) = to_replenish.take_if(|_| lock(&gateway.progress).has_asked()) {
                spares.add(request);
            }
            tokio::select! {
                () = self.abort.cancelled() => aborted = true,
                () = gateway.changed.notified() => {}
                () = sleep(time) => {}
                () = &mut out_of_disk => {
                    lock(&gateway.progress).ran_out_of_disk();
                    return false;
                }
                Some(answer) = OptionFuture::from(answering.as_mut()) => {
                    answering = None;
                    let message = lock(&gateway.progress).user_answered(answer);
                    message.into_iter().for_each(|message| control.start_again(message));
                }
                closed = &mut tunnel, if open => {
                    open = false;
                    let cause = closed.err().map(|error| format!(" ({})", causes(&error))).unwrap_or_default();
                    let loss = instance.explain_loss(format!("the sandbox closed its tunnel early{cause}")).await;
                    note_loss(&mut lock(&gateway.progress), loss);
                }
            }
        }
        if open && !aborted {
            control.end();
            // A check's command, or what the agent left running, can still fill the disk.
            let last_words = async {
                tokio::select! {
                    _ = timeout(self.time_to_end(gateway), &mut tunnel) => {}
                    () = out_of_disk => lock(&gateway.progress).ran_out_of_disk(),
                }
            };
            // A run that has ended is already paid for, so an abort gives it up only if its
            // workspace is still to be checked.
            match self.inspection.is_empty() {
                true => last_words.await,
                false => aborted = self.abort.run_until_cancelled(last_words).await.is_none(),
            }
        }
        aborted
    }

    async fn start(&self, request: &Request<'_>) -> Result<(Stream, Instance), Fault> {
        match OptionFuture::from(self.spares.map(|spares| spares.take(request))).await.flatten() {
            Some(spare) => Ok(spare),
            None if self.abort.is_cancelled() => Err(FaultKind::Worker.because("it was stopped")),
            None => self.sandbox.start(request).await,
        }
    }

    fn time_to_end(&self, gateway: &Gateway) -> Duration {
        let is_scored = !lock(&gateway.progress).has_failed();
        TIME_TO_REPORT_EXIT + if is_scored { self.time_to_inspect() } else { Duration::ZERO }
    }

    fn time_to_inspect(&self) -> Duration {
        COMMAND_TIME
            * (self.inspection.commands.len() as u32 + u32::from(!self.inspection.is_empty()))
            + self.verifier.map_or(Duration::ZERO, |verifier| verifier.timeout)
    }

    /// How long the first request to the model may take to come. A task's set-up may install or build a project.
    fn time_to_start(&self, work: Work) -> Duration {
        let is_of_a_task = self.inspection.is_of_a_task;
        let for_set_up = is_of_a_task && !self.workspace.setup.is_empty();
        let for_a_solution = is_of_a_task && work == Work::OfACommand;
        self.timing.startup
            + TASK_SET_UP * for_set_up.into()
            + self.caps.time * for_a_solution.into()
    }

    /// The longest that the sandbox may be needed. The start-up time counts for the sandbox, and for each start of the harness.
    fn lifetime(&self) -> Duration {
        let around = self.timing.startup * (2 + self.user.most_messages() as u32)
            + PROVIDER_WAITS
            + self.agent.tier.map_or(Duration::ZERO, |_| LONGEST_QUEUE * self.caps.turns)
            + self.time_to_inspect();
        self.caps.time.saturating_add(around)
    }

    fn gateway(
        &self,
        installation: Arc<Installation>,
        inside: Option<InsideServer>,
        work: Work,
    ) -> Arc<Gateway> {
        let dialect = self.agent.harness.manifest.dialect.clone();
        let Caps { turns: max_turns, time: timeout } = self.caps;
        let warm_up = self.agent.harness.manifest.warm_up.as_ref();
        let follow_up = self.agent.harness.manifest.follow_up.as_ref();
        let rules = Rules {
            max_turns,
            answers: self.user.most_answers(),
            follow_ups: self.user.most_messages(),
            remembers_tools: follow_up.is_some_and(|follow_up| follow_up.remembers_tools),
            timeout,
            stop: self.agent.stop,
            is_settled: self.is_settled.clone(),
            stays_open: warm_up.is_some_and(|warm_up| warm_up.message.is_some()),
            ends_at_its_exit: work == Work::OfACommand,
            inspects: !self.inspection.is_empty(),
            discovery: self.discovery,
            timing: Timing { startup: self.time_to_start(work), ..self.timing },
        };
        let names = installation.servers.iter().map(|server| server.name.clone()).collect();
        let real = self.responder.clone().or(inside.map(|server| Arc::new(server) as _));
        Arc::new(Gateway {
            progress: Mutex::new(Progress::new(
                rules,
                Recorder::of(&dialect, &installation),
                names,
            )),
            api: self.agent.api,
            dialect,
            all_listed: watch::Sender::new(installation.servers.is_empty()),
            stubs: Stubs::new(self.suite, self.variant, installation, self.seed, real),
            seed: self.seed,
            upstream: self.upstream.clone(),
            twin: self
                .twins
                .as_ref()
                .zip(self.agent.harness.manifest.varying.as_ref())
                .map(|(twins, varying)| Twin::new(twins, varying)),
            ledger: self.ledger.clone(),
            changed: tokio::sync::Notify::new(),
        })
    }
}

fn note_loss(progress: &mut Progress, loss: Loss) {
    match loss {
        Loss::Fault(fault) => progress.disconnected(fault),
        Loss::OutOfDisk => progress.ran_out_of_disk(),
        // The relay survived, and has already reported how the harness ended.
        Loss::OutOfMemory if progress.exit().is_some() => {}
        Loss::OutOfMemory => progress.exited(Exit {
            how: "was killed for memory".into(),
            out_of_memory: true,
            ..Exit::default()
        }),
    }
}
