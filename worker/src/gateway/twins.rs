//! Twins are the runs of one agent, prompt and repeat in several variants. While they send the model the same request,
//! one reply serves them all.
//!
//! Their conversations form a tree, with a branch for each distinct request of the main loop. A twin only ever moves
//! down it, so two that have parted never share again. No twin waits for another to ask: the first to come pays.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use indexmap::{IndexMap, IndexSet};
use pickrate_core::harness::{Lane, Sent, Varying};
use pickrate_core::task::user::{Message, UserView};
use pickrate_core::transcript::Sharing;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use super::clock::Clock;
use crate::delays::Delays;
use crate::lock;
use crate::provider::{Answer, SendError};

/// What a set of twins has in common. Each of them gets a clone.
#[derive(Clone, Default)]
pub struct Twins {
    root: Arc<Node>,
    /// The first that one of them sent.
    cache_key: Arc<OnceLock<Box<RawValue>>>,
}

/// Where OpenAI's APIs take the key that keeps one conversation's cache apart from another's.
const CACHE_KEY: &str = "prompt_cache_key";

/// The name and the digest of each part of a request that counts.
type Parts = Vec<(String, String)>;

/// A point in a conversation: a request's reply, and the requests that twins made after it.
#[derive(Default)]
struct Node {
    reply: OnceCell<Paid>,
    next: Mutex<HashMap<Key, Arc<Node>>>,
    users_answers: Mutex<HashMap<UserView, UsersAnswer>>,
}

/// What a simulated user says next. The first twin to ask fills it in.
type UsersAnswer = Arc<OnceCell<Option<Message>>>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    is_main: bool,
    parts: Parts,
    /// How often the twin has sent this request before. Each time is a draw of its own.
    earlier: usize,
}

struct Paid {
    id: u64,
    answer: Answer,
    /// What it took of the paying run's own time.
    time: Duration,
    discarded_tries: u32,
}

impl Twins {
    /// The parts that are not the same in all the twins' first requests.
    pub(crate) fn first_differences(&self) -> IndexSet<String> {
        let next = lock(&self.root.next);
        let requests = || next.keys().filter(|key| key.is_main).map(|key| &key.parts);
        let differing =
            requests().flatten().filter(|part| !requests().all(|parts| parts.contains(part)));
        differing.map(|(name, _)| name.clone()).collect()
    }
}

/// One run among its twins.
pub(crate) struct Twin {
    varying: Varying,
    twins: Twins,
    own_cache_key: OnceLock<String>,
    state: Mutex<State>,
}

struct State {
    place: Arc<Node>,
    sent: Vec<Parts>,
    first_reply: Option<u64>,
    sharing: Sharing,
}

impl Twin {
    pub(crate) fn new(twins: &Twins, varying: &Varying) -> Self {
        let sharing = Sharing { saved_usd: Some(0.0), ..Sharing::default() };
        let state =
            State { place: twins.root.clone(), sent: Vec::new(), first_reply: None, sharing };
        Self {
            varying: varying.clone(),
            twins: twins.clone(),
            own_cache_key: OnceLock::new(),
            state: Mutex::new(state),
        }
    }

    /// `body` with the twins' cache key in place of this run's. Under its own, a twin that has been given replies would
    /// find a cold cache, and its variant would seem to cost more. `None` if there is nothing to change.
    pub(super) fn with_the_shared_cache_key(&self, body: &[u8]) -> Option<Bytes> {
        self.varying.fields.iter().find(|field| *field == CACHE_KEY)?;
        let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(body).ok()?;
        let key = fields.get_mut(CACHE_KEY)?;
        // A sub-agent may have a key of its own.
        let is_the_runs = self.own_cache_key.get_or_init(|| key.get().to_owned()) == key.get();
        let shared = self.twins.cache_key.get_or_init(|| (*key).to_owned());
        if !is_the_runs || shared.get() == key.get() {
            return None;
        }
        *key = shared;
        Some(serde_json::to_vec(&fields).ok()?.into())
    }

    /// `None` until the main loop has had a reply.
    pub(crate) fn sharing(&self) -> Option<Sharing> {
        let state = lock(&self.state);
        Some(Sharing { first_reply: state.first_reply?, ..state.sharing })
    }

    /// Answers with a twin's reply, or else by `send`, whose delays go to `watch`. If that fails or is abandoned, the next twin sends its own.
    pub(super) async fn answer(
        &self,
        lane: Lane,
        sent: &Sent<'_>,
        watch: &Stopwatch<'_>,
        send: impl Future<Output = Result<Answer, SendError>>,
    ) -> Result<Answer, SendError> {
        let node = self.node_of(lane, self.varying.digests(sent));
        let delays = watch.run;
        let asked = Instant::now();
        let mut has_paid = false;
        let pay = async {
            has_paid = true;
            delays.refund(asked.elapsed());
            lock(&watch.clock).start();
            match send.await {
                Ok(answer @ Answer::Reply { .. }) => Ok(watch.paid(answer)),
                failed => Err(failed),
            }
        };
        let paid = match node.reply.get_or_try_init(|| pay).await {
            Ok(paid) => paid,
            Err(failed) => return failed,
        };
        if !has_paid {
            // The reply takes this run as long as it took the other, and casts the same doubt.
            delays.refund(asked.elapsed().saturating_sub(paid.time));
            sleep(paid.time.saturating_sub(asked.elapsed())).await;
            (0..paid.discarded_tries).for_each(|_| delays.discard(lane));
        }
        let mut state = lock(&self.state);
        if lane == Lane::Main {
            state.place = node.clone();
            state.sent.clear();
            state.first_reply.get_or_insert(paid.id);
        }
        let sharing = &mut state.sharing;
        sharing.all_replies ^= if lane == Lane::Side { 0 } else { paid.id };
        if let (false, Answer::Reply { cost_usd, .. }) = (has_paid, &paid.answer) {
            sharing.requests += 1;
            sharing.saved_usd = sharing.saved_usd.zip(*cost_usd).map(|(sum, cost)| sum + cost);
        }
        Ok(paid.answer.clone())
    }

    /// Twins that have not parted hear the same from a simulated user, or its words alone would part them.
    pub(crate) fn users_answer_to(&self, view: &UserView) -> UsersAnswer {
        let place = lock(&self.state).place.clone();
        lock(&place.users_answers).entry(view.clone()).or_default().clone()
    }

    fn node_of(&self, lane: Lane, parts: Parts) -> Arc<Node> {
        let mut state = lock(&self.state);
        let earlier = state.sent.iter().filter(|other| **other == parts).count();
        state.sent.push(parts.clone());
        lock(&state.place.next)
            .entry(Key { is_main: lane == Lane::Main, parts, earlier })
            .or_default()
            .clone()
    }
}

/// Passes a request's delays on to its run, and keeps its own account of them.
pub(super) struct Stopwatch<'a> {
    run: &'a dyn Delays,
    clock: Mutex<Clock>,
    discarded: AtomicU32,
}

impl<'a> Stopwatch<'a> {
    pub(super) fn of(run: &'a dyn Delays) -> Self {
        Self { run, clock: Mutex::default(), discarded: AtomicU32::new(0) }
    }

    fn paid(&self, answer: Answer) -> Paid {
        let time = lock(&self.clock).elapsed();
        Paid {
            id: rand::random(),
            answer,
            time,
            discarded_tries: self.discarded.load(Ordering::Relaxed),
        }
    }
}

impl Delays for Stopwatch<'_> {
    fn pause(&self) {
        lock(&self.clock).pause();
        self.run.pause();
    }

    fn resume(&self) {
        lock(&self.clock).resume();
        self.run.resume();
    }

    fn refund(&self, time: Duration) {
        lock(&self.clock).refund(time);
        self.run.refund(time);
    }

    fn discard(&self, lane: Lane) {
        self.discarded.fetch_add(1, Ordering::Relaxed);
        self.run.discard(lane);
    }
}
