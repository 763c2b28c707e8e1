//! The store's promises, each on both databases.

#[path = "../../tests/cli/support/postgres.rs"]
mod postgres;

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use pickrate_core::experiment::tune::{self, TuneOptions};
use pickrate_core::folder::Folder;
use pickrate_core::job::{self, Job, JobId, Purpose, SandboxKind, Tune};
use pickrate_core::scoring::score::{Case, Score};
use pickrate_core::server::live::{Address, Live};
use pickrate_core::tally::{Label, Status};
use pickrate_core::transcript::{Ending, FaultKind, Transcript};
use pickrate_core::wire::model::Usage;
use pickrate_worker::live::Journal;
use pickrate_worker::{Charge, Ledger};

use super::*;

const LONG: Duration = Duration::from_secs(600);

/// The tests' fixture: a store with a job of the demo, whose 144 runs are in three rounds.
struct Fixture {
    store: Store,
    id: JobId,
    job: Job,
    leader: Leader,
    server: Option<postgres::Postgres>,
}

/// Runs `test` on a new store: on `server`, or else in a SQLite file.
async fn on(server: Option<postgres::Postgres>, test: impl AsyncFn(&mut Fixture)) {
    let folder = tempfile::tempdir().unwrap();
    let address =
        server.as_ref().map_or(folder.path().join("a.db"), |server| server.url("127.0.0.1").into());
    let store = Store::open(&Location::parse(&address).unwrap()).await.unwrap();
    let job = Job {
        shares: true,
        first_requests: Vec::new(),
        format: job::FORMAT,
        pickrate: String::new(),
        suite: crate::suites::demo(&Default::default()).unwrap().suite,
        folder: String::new(),
        filtered: false,
        has_every_prompt: true,
        sandbox: SandboxKind::Process,
        recipes: Vec::new(),
        discovery: Vec::new(),
        purpose: Purpose::Run,
        unshown: Vec::new(),
    };
    let id = JobId(new_id());
    let lease = store.lease(None, 0, LONG).await.unwrap();
    let new = NewJob { id: &id, job: &job, source: "demo", budget_usd: Some(1.0) };
    let leader = store.create_job(new, &lease).await.unwrap();
    leader.open_rounds(1).await.unwrap();
    test(&mut Fixture { store, id, job, leader, server }).await;
}

/// Declares two tests for each function, one on each database.
macro_rules! on_both {
    ($($promise:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $promise() {
                super::on(None, super::$promise).await;
            })*
        }
        mod on_postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL; scripts/test runs it where that is installed"]
            async fn $promise() {
                super::on(Some(super::postgres::Postgres::with(&[], |_| {})), super::$promise).await;
            })*
        }
    };
}

on_both!(
    a_gated_job_gets_one_rerun_of_its_baseline,
    each_run_of_the_open_rounds_goes_to_one_worker,
    a_live_servers_limit_holds_over_all_workers_and_jobs,
    a_job_that_writes_to_a_live_server_and_one_that_reads_it_take_turns,
    a_worker_that_comes_back_late_overwrites_nothing,
    a_job_has_one_leader_and_one_that_comes_back_late_writes_nothing,
    finals_side_by_side_count_each_other_and_outlive_their_jobs,
    a_file_is_stored_once_and_goes_with_the_last_job_that_has_it,
    an_error_gets_three_attempts_and_a_run_that_kills_its_workers_ends_as_one,
    a_run_waits_for_the_judge_until_some_worker_has_scored_it,
    spend_waits_labels_and_baselines_are_kept_through_a_restart,
    workers_that_claim_at_once_split_no_set_of_twins_and_a_retried_run_has_none,
);

fn runs(claimed: Claimed) -> Vec<Claim> {
    match claimed {
        Claimed::Runs(claims) => claims,
        Claimed::Alone(_) | Claimed::WhenIdle => panic!("a run is to be made alone"),
    }
}

impl Fixture {
    async fn lease(&self) -> Lease {
        self.store.lease(None, 1, LONG).await.unwrap()
    }

    async fn claim_with(&self, lease: &Lease, most: usize, idle: bool) -> Claimed {
        let wanted = Wanted {
            variants: 100,
            sharing: &[],
            span: 0,
            job: &self.id,
            agents: &[0],
            most,
            is_live: false,
            idle,
            image: &|_| "image".into(),
        };
        self.store.claim(lease, &wanted).await.unwrap()
    }

    async fn live_job(&self, server: &str, concurrency: Option<u32>) -> JobId {
        let mut job = self.job.clone();
        job.suite.live = Some(Live {
            address: Address::Stdio { command: vec![server.into()], env: Default::default() },
            reads: Vec::new(),
            writes: Vec::new(),
            concurrency,
            reset: None,
            timeout: LONG,
            recorded: None,
        });
        self.create(&job).await.job().clone()
    }

    /// A new job, with its first round open.
    async fn create(&self, job: &Job) -> Leader {
        let new = NewJob { id: &JobId(new_id()), job, source: "demo", budget_usd: None };
        let leader = self.store.create_job(new, &self.lease().await).await.unwrap();
        leader.open_rounds(1).await.unwrap();
        leader
    }

    /// A new worker asks for two runs.
    async fn claim_live(&self, job: &JobId) -> Vec<Claim> {
        let wanted = Wanted {
            variants: 100,
            sharing: &[],
            span: 0,
            job,
            agents: &[0],
            most: 2,
            is_live: true,
            idle: true,
            image: &|_| "image".into(),
        };
        runs(self.store.claim(&self.lease().await, &wanted).await.unwrap())
    }

    async fn claim(&self, lease: &Lease, most: usize) -> Vec<Claim> {
        runs(self.claim_with(lease, most, true).await)
    }

    async fn record(&self, claim: &Claim, ending: Ending) -> Recorded {
        let reply = (ending == Ending::Finished).then(|| "a\0b".into());
        let transcript =
            Transcript { ending, reply, ..Transcript::failed(FaultKind::Crash.because("")) };
        let score = Case::new(&self.job.suite, claim.run, &transcript).score(Default::default());
        self.store.record(claim, &transcript, &score).await.unwrap()
    }

    /// Expires `lease`, as if its worker had been silent for the whole period, and reclaims its runs.
    async fn lose(&self, lease: Lease) {
        self.store
            .db
            .run(sql!("UPDATE workers SET lease = -1000000 WHERE id = $1", lease.worker()))
            .await
            .unwrap();
        self.store.reclaim(&self.lease().await).await.unwrap();
    }

    async fn ending(&self, claim: &Claim) -> Option<String> {
        self.store.run(&claim.id).await.unwrap().score.map(|score| score.ending.to_string())
    }
}

async fn each_run_of_the_open_rounds_goes_to_one_worker(fixture: &mut Fixture) {
    let drain = async |_| {
        let lease = fixture.lease().await;
        let mut all = Vec::new();
        while let claims @ [_, ..] = &fixture.claim(&lease, 2).await[..] {
            all.extend(claims.iter().map(|claim| claim.id.number));
        }
        all
    };
    let claimed = join_all((0..6).map(drain)).await.concat();
    assert_eq!(
        (claimed.len(), HashSet::from_iter(claimed)),
        (48, (1..=48).collect::<HashSet<u32>>())
    );
    fixture.leader.open_rounds(2).await.unwrap();
    assert_eq!(fixture.claim(&fixture.lease().await, 1).await[0].run.repeat, 2);
    assert!(fixture.store.cancel(&fixture.id).await.unwrap());
    assert!(fixture.claim(&fixture.lease().await, 1).await.is_empty());
}

async fn a_live_servers_limit_holds_over_all_workers_and_jobs(fixture: &mut Fixture) {
    let jobs = [fixture.live_job("a", Some(3)).await, fixture.live_job("a", Some(3)).await];
    let claimed = join_all(jobs.iter().cycle().take(6).map(|job| fixture.claim_live(job))).await;
    assert_eq!(claimed.iter().map(Vec::len).sum::<usize>(), 3);
    assert_eq!(fixture.claim_live(&fixture.live_job("b", Some(3)).await).await.len(), 2);
}

async fn a_job_that_writes_to_a_live_server_and_one_that_reads_it_take_turns(
    fixture: &mut Fixture,
) {
    let writer = fixture.live_job("a", Some(1)).await;
    let reader = fixture.live_job("a", None).await;
    for (first, at_once, second) in [(&writer, 1, &reader), (&reader, 2, &writer)] {
        let claims = fixture.claim_live(first).await;
        assert_eq!(claims.len(), at_once);
        for claim in claims {
            assert!(fixture.claim_live(second).await.is_empty());
            fixture.record(&claim, Ending::Finished).await;
        }
    }
}

async fn a_worker_that_comes_back_late_overwrites_nothing(fixture: &mut Fixture) {
    let lease = fixture.lease().await;
    let late = fixture.claim(&lease, 1).await.remove(0);
    fixture.lose(lease).await;
    let second = fixture.claim(&fixture.lease().await, 1).await.remove(0);
    assert_eq!((&second.id, second.attempt), (&late.id, 2));
    assert!(
        ClaimJournal { store: fixture.store.clone(), claim: late.clone() }.writing().await.is_err()
    );
    assert_eq!(fixture.record(&second, Ending::Finished).await, Recorded::Ended);
    assert_eq!(
        fixture.record(&late, Ending::Error(FaultKind::Hang.because("\0"))).await,
        Recorded::TooLate
    );
    assert!(!fixture.store.release(&late.id, late.attempt, "late").await.unwrap());
    assert_eq!(fixture.store.transcript(&late.id).await.unwrap().reply.as_deref(), Some("a\0b"));
    assert!(fixture.store.attempt_seconds(&fixture.id, 0).await.unwrap().is_some());
}

async fn a_job_has_one_leader_and_one_that_comes_back_late_writes_nothing(fixture: &mut Fixture) {
    let Fixture { store, id, job, .. } = &*fixture;
    let coordinator = async || store.lease(Some(id), 1, LONG).await.unwrap();
    let expire = async |worker: &str| {
        store
            .db
            .run(sql!("UPDATE workers SET lease = -1000000 WHERE id = $1", worker))
            .await
            .unwrap()
    };
    let lease = coordinator().await;
    assert!(matches!(store.take_the_lead(id, &lease).await, Err(StoreError::StillRunning(_))));
    expire(&fixture.leader.worker).await;
    let late = store.take_the_lead(id, &lease).await.unwrap();
    let claim = fixture.claim(&lease, 1).await.remove(0);
    fixture.record(&claim, Ending::Finished).await;
    expire(lease.worker()).await;

    let rivals = join_all((0..4).map(|_| coordinator())).await;
    let taken = join_all(rivals.iter().map(|lease| store.take_the_lead(id, lease))).await;
    assert_eq!(taken.iter().filter(|leader| leader.is_ok()).count(), 1);
    let before = store.load(id).await.unwrap();
    let other_job = Job { folder: "elsewhere".into(), ..job.clone() };
    let writes = [
        late.set_inputs(&other_job, &[]).await,
        late.enqueue(before.runs.len(), &[claim.run]).await,
        late.begin_the_final(job, before.runs.len(), &[claim.run]).await,
        late.set_status(Status::Complete, None).await,
        late.set_budget(None).await,
        late.open_rounds(3).await,
        late.interrupt().await,
        late.remaining(1).await.map(drop),
    ];
    assert!(
        writes.iter().all(|write| matches!(write, Err(StoreError::TakenOver(_)))),
        "{writes:?}"
    );
    let lost = Score::failed(FaultKind::Crash.because(""));
    store.set_score(&claim.id, &lost, false, late.as_a_scorer()).await.unwrap();
    assert!(fixture.claim(&lease, 1).await.is_empty());
    let after = store.load(id).await.unwrap();
    assert!(after.job == before.job && after.state == before.state && after.runs == before.runs);
}

async fn finals_side_by_side_count_each_other_and_outlive_their_jobs(fixture: &mut Fixture) {
    let mut job = fixture.job.clone();
    tune::seal(&mut job.suite);
    let wishes = TuneOptions {
        proposer: None,
        rename: false,
        runs: None,
        has_a_budget: false,
        repeats: 3,
        earlier_finals: 0,
    };
    job.purpose = Purpose::Tune(Tune::plan(&mut job.suite, wishes).unwrap().into());
    let leaders = join_all((0..3).map(|_| fixture.create(&job))).await;
    let number = async |leader: &Leader| {
        leader.begin_the_final(&job, 0, &[]).await.unwrap();
        fixture.store.inputs(leader.job()).await.unwrap().tune().unwrap().earlier_finals
    };
    let numbers = join_all(leaders.iter().map(number)).await;
    assert_eq!(HashSet::from_iter(numbers), HashSet::from([0, 1, 2]));
    assert_eq!(fixture.store.delete_job(leaders[0].job()).await.unwrap(), None);
    assert_eq!(fixture.store.finals_on(&job.suite).await.unwrap(), 3);
    job.suite.prompts.iter_mut().for_each(|prompt| prompt.text += " Thanks.");
    assert_eq!(fixture.store.finals_on(&job.suite).await.unwrap(), 0);
}

async fn a_file_is_stored_once_and_goes_with_the_last_job_that_has_it(fixture: &mut Fixture) {
    let with_own = async |text: &str| {
        let mut job = fixture.job.clone();
        job.suite.workspace.files = Folder::of_one("shared", "In both jobs.");
        job.suite.prompts[0].workspace.files = Folder::of_one("own", text);
        fixture.create(&job).await.job().clone()
    };
    let store = &fixture.store;
    let stored =
        async || store.db.one::<(i64,)>(sql!("SELECT count(*) FROM files")).await.unwrap().0;
    let first = with_own("First.").await;
    let second = with_own("Second.").await;
    assert_eq!(stored().await, 3);
    store.delete_job(&first).await.unwrap();
    assert_eq!(stored().await, 2);
    let suite = store.inputs(&second).await.unwrap().suite;
    store.fill_for_runs(&suite).await.unwrap();
    let texts = suite.files().map(|(_, content)| content.bytes().unwrap().to_vec());
    assert_eq!(Vec::from_iter(texts), [&b"In both jobs."[..], b"Second."]);
    store.delete_job(&second).await.unwrap();
    assert_eq!(stored().await, 0);
}

async fn an_error_gets_three_attempts_and_a_run_that_kills_its_workers_ends_as_one(
    fixture: &mut Fixture,
) {
    let lease = fixture.lease().await;
    let mut claim = fixture.claim(&lease, 48).await.remove(0);
    for recorded in [Recorded::Requeued, Recorded::Requeued, Recorded::Ended] {
        assert_eq!(
            fixture.record(&claim, Ending::Error(FaultKind::Crash.because("no\0"))).await,
            recorded
        );
        claim = fixture.claim(&lease, 1).await.pop().unwrap_or(claim);
    }
    assert_eq!(fixture.store.list_jobs().await.unwrap()[0].errors, 1);
    fixture.leader.requeue_failed(&[]).await.unwrap();
    for _ in 0..2 {
        let dying = fixture.lease().await;
        assert_eq!(fixture.claim(&dying, 5).await[0].id, claim.id);
        fixture.lose(dying).await;
    }
    let dying = fixture.lease().await;
    assert!(matches!(fixture.claim_with(&dying, 5, false).await, Claimed::WhenIdle));
    assert!(matches!(fixture.claim_with(&dying, 5, true).await, Claimed::Alone(_)));
    fixture.lose(dying).await;
    assert!(
        fixture
            .ending(&claim)
            .await
            .unwrap()
            .starts_with("error (worker): lost with its worker 3 times")
    );
}

async fn a_run_waits_for_the_judge_until_some_worker_has_scored_it(fixture: &mut Fixture) {
    let Fixture { store, id, .. } = &*fixture;
    let lease = fixture.lease().await;
    let mut seen = Seen::default();
    let claims = fixture.claim(&lease, 2).await;
    fixture.record(&claims[0], Ending::Finished).await;
    fixture.record(&claims[1], Ending::Capped { cap: pickrate_core::transcript::Cap::Turns }).await;
    let mut scored = async || {
        Vec::from_iter(
            store.newly_scored(id, &mut seen).await.unwrap().iter().map(|run| run.number),
        )
    };
    assert_eq!(
        (scored().await, store.claim_for_judging(id, 100, &lease, 9).await.unwrap().len()),
        (vec![2], 1)
    );
    assert!(store.remaining(id, 0).await.unwrap().in_hand);
    let late = lease.worker().to_owned();
    fixture.lose(lease).await;
    assert!(store.remaining(id, 0).await.unwrap().awaits_judge);
    let second = fixture.lease().await;
    let score =
        store.claim_for_judging(id, 100, &second, 9).await.unwrap().remove(0).score.unwrap();
    store.set_score(&claims[0].id, &score, false, Scorer::Worker(second.worker())).await.unwrap();
    store.set_score(&claims[0].id, &score, true, Scorer::Worker(&late)).await.unwrap();
    assert_eq!(
        (scored().await, scored().await, store.remaining(id, 0).await.unwrap().is_done()),
        (vec![1], vec![], true)
    );
}

async fn spend_waits_labels_and_baselines_are_kept_through_a_restart(fixture: &mut Fixture) {
    let store = fixture.store.clone();
    let id = &fixture.id.clone();
    let ledger = JobLedger { store: store.clone(), job: id.clone(), run: Some(1) };
    let charge = || Charge {
        model: "m".into(),
        usage: Usage { input: 7, ..Usage::default() },
        cost_usd: Some(0.5),
        broken: false,
        missed_flex: false,
        answered_by: String::new(),
        estimated_usd: Some(0.0),
        price_date: None,
    };
    ledger.charge(charge()).await.unwrap();
    ledger.admit().await.unwrap();
    for time in [LONG, Duration::from_secs(1)] {
        ledger.pause("p", time).await.unwrap();
    }
    let label = |yes| Label { run: 1, question: "'q'".into(), yes, by: "me".into() };
    store.add_labels(id, &[label(true), label(false)]).await.unwrap();
    store.pin_baseline(std::slice::from_ref(id)).await.unwrap();
    fixture.server.iter_mut().for_each(|server| server.restart(|| {}));

    ledger.charge(charge()).await.unwrap();
    assert!(ledger.admit().await.unwrap_err().0.contains("is spent"));
    assert!(
        ledger.pause_left("p").await.unwrap().unwrap() > LONG / 2
            && ledger.pause_left("q").await.unwrap().is_none()
    );
    let StoredJob { job, state, runs, .. } =
        store.load(&store.find_job(&id.0[..3]).await.unwrap()).await.unwrap();
    assert_eq!(
        (job == fixture.job, runs.len(), state.status, state.labels),
        (true, 144, Status::Interrupted, vec![label(false)])
    );
    assert_eq!(
        (state.agents.cost_usd, state.agents.tokens.input, state.judge.requests),
        (Some(1.0), 14, 0)
    );
    assert_eq!(store.baseline_of("demo", "demo").await.unwrap(), std::slice::from_ref(id));
}

#[tokio::test]
async fn a_file_that_stays_locked_is_blamed_on_the_other_process() {
    use sqlx::{ConnectOptions, Connection};

    let folder = tempfile::tempdir().unwrap();
    let options = sqlx::sqlite::SqliteConnectOptions::new()
        .filename(folder.path().join("locked.db"))
        .create_if_missing(true)
        .busy_timeout(Duration::ZERO);
    let mut holder = options.connect().await.unwrap();
    let mut waiter = options.connect().await.unwrap();
    let _held = holder.begin_with("BEGIN IMMEDIATE").await.unwrap();
    let error = StoreError::from(waiter.begin_with("BEGIN IMMEDIATE").await.unwrap_err());
    assert!(error.to_string().contains("another process keeps the database locked"), "{error}");
}

async fn a_gated_job_gets_one_rerun_of_its_baseline(fixture: &mut Fixture) {
    let job = Job { purpose: Purpose::Control(fixture.id.clone()), ..fixture.job.clone() };
    let lease = fixture.store.lease(None, 0, LONG).await.unwrap();
    let create = async || {
        let new = NewJob { id: &JobId(new_id()), job: &job, source: "demo", budget_usd: None };
        fixture.store.create_job(new, &lease).await.map(drop)
    };
    create().await.unwrap();
    assert!(matches!(create().await, Err(StoreError::TakenOver(_))));
}

async fn workers_that_claim_at_once_split_no_set_of_twins_and_a_retried_run_has_none(
    fixture: &mut Fixture,
) {
    let mut job = fixture.job.clone();
    job.suite.variants = vec![job.suite.variants[0].clone(); 3];
    job.suite.agents = vec![job.suite.agents[0].clone(); 2];
    job.suite.prompts = vec![job.suite.prompts[0].clone(); 4];
    let leader = fixture.create(&job).await;
    let claim = async || {
        let wanted = Wanted {
            job: leader.job(),
            agents: &[0, 1],
            variants: 3,
            most: 1,
            sharing: &[0, 1],
            span: 6,
            is_live: false,
            idle: true,
            image: &|_| "image".into(),
        };
        runs(fixture.store.claim(&fixture.lease().await, &wanted).await.unwrap())
    };
    let sets = futures_util::future::join_all((0..8).map(|_| claim())).await;
    for set in &sets {
        let first = set[0].run;
        let are_twins = |claim: &Claim| {
            claim.twins.is_some()
                && (claim.run.agent, claim.run.prompt) == (first.agent, first.prompt)
        };
        assert!(set.len() == 3 && set.iter().all(are_twins));
    }
    let fault = FaultKind::Provider.because("down");
    for claim in &sets[0] {
        fixture
            .store
            .record(claim, &Transcript::failed(fault.clone()), &Score::failed(fault.clone()))
            .await
            .unwrap();
    }
    let again = claim().await;
    assert!(again.len() == 1 && again[0].twins.is_none());
}
