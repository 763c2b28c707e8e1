-- A released migration is never edited: a change to the schema is a new file.
-- Times are milliseconds since 1970, by the database's clock. `../postgres` has the same tables.

-- One row. Containers carry its id, so that a store only ever removes its own.
CREATE TABLE store (id TEXT NOT NULL);
INSERT INTO store VALUES (lower(hex(randomblob(8))));

CREATE TABLE jobs (
    sequence   INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    -- For a rerun of a baseline's configuration: the gated job that asked for it.
    parent     TEXT REFERENCES jobs (id),
    suite      TEXT NOT NULL,
    -- The suite's file, from the root of its repository if it is in one.
    source     TEXT NOT NULL,
    created    INTEGER NOT NULL,
    planned    INTEGER NOT NULL,
    status     TEXT NOT NULL,
    reason     TEXT,
    -- Runs of later rounds are not claimed.
    open_round INTEGER NOT NULL DEFAULT 0,
    seconds    REAL NOT NULL DEFAULT 0,
    budget_usd REAL,
    -- The sum of the ledger's priced rows, kept here because every request checks it.
    spent_usd  REAL NOT NULL DEFAULT 0,
    -- JSON: the look that ended an A/B.
    stopped    TEXT,
    -- Counts resumes, rescores and labels, so that workers and viewers drop what they hold of it.
    revision   INTEGER NOT NULL DEFAULT 0,
    -- How its gate ended, for listings. Reports work it out anew.
    gate       TEXT,
    -- A digest of its live server's address, and the most runs that it lets be on that server at once.
    live       TEXT,
    live_limit INTEGER
);

CREATE INDEX jobs_by_parent ON jobs (parent);

-- Apart from `jobs`, whose row is rewritten for every request.
CREATE TABLE job_inputs (
    job    TEXT PRIMARY KEY REFERENCES jobs (id),
    format INTEGER NOT NULL,
    -- JSON, compressed with zstd.
    inputs BLOB NOT NULL
);

-- A process that coordinates a job, makes runs, or both. What it holds is live for as long as it renews its lease.
CREATE TABLE workers (
    id          TEXT PRIMARY KEY,
    -- The job that it coordinates.
    job         TEXT,
    host        TEXT NOT NULL,
    -- The same for two processes only if each can see the other's pid.
    machine     TEXT NOT NULL,
    pid         INTEGER NOT NULL,
    slots       INTEGER NOT NULL,
    lease       INTEGER NOT NULL,
    renewed     INTEGER NOT NULL
);

-- The queue. Agent, variant and prompt are places in the job's suite.
CREATE TABLE runs (
    job      TEXT NOT NULL REFERENCES jobs (id),
    number   INTEGER NOT NULL,
    agent    INTEGER NOT NULL,
    variant  INTEGER NOT NULL,
    prompt   INTEGER NOT NULL,
    repeat   INTEGER NOT NULL,
    state    TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'ended', 'failed')),
    -- Its latest attempt, from 1. Only that one may write a result.
    attempt  INTEGER NOT NULL DEFAULT 0,
    -- Attempts that ended in an error: since it was last resumed, and those that were followed by another.
    failures INTEGER NOT NULL DEFAULT 0,
    retries  INTEGER NOT NULL DEFAULT 0,
    -- Attempts that were lost with their worker.
    losses   INTEGER NOT NULL DEFAULT 0,
    -- It has sent a live server a call that may have changed it, and is never retried unasked.
    wrote    INTEGER NOT NULL DEFAULT 0,
    -- JSON, in the job's format.
    score    TEXT,
    -- Empty while it waits for the judge, and the worker's id while it is being judged.
    judge    TEXT,
    PRIMARY KEY (job, number)
) WITHOUT ROWID;
-- The order in which runs are claimed: a retry waits until the end of its round, when its cause may have passed.
CREATE INDEX queued_runs ON runs (job, repeat, failures, number) WHERE state = 'queued';
CREATE INDEX done_runs ON runs (job, number) WHERE state IN ('ended', 'failed');
CREATE INDEX failed_runs ON runs (job, number) WHERE state = 'failed';
CREATE INDEX runs_for_the_judge ON runs (job, judge, number) WHERE judge IS NOT NULL;

CREATE TABLE attempts (
    job        TEXT NOT NULL,
    run        INTEGER NOT NULL,
    number     INTEGER NOT NULL,
    worker     TEXT NOT NULL,
    image      TEXT NOT NULL,
    started    INTEGER NOT NULL,
    ended      INTEGER,
    -- How it ended, in words.
    outcome    TEXT,
    format     INTEGER,
    -- JSON, compressed with zstd.
    transcript BLOB,
    PRIMARY KEY (job, run, number),
    FOREIGN KEY (job, run) REFERENCES runs (job, number)
);
CREATE INDEX open_attempts ON attempts (job, worker) WHERE ended IS NULL;

-- Every request that a provider began to answer. It is not fenced by leases, so that killed attempts still count.
CREATE TABLE ledger (
    -- Random, so that a row which is sent twice counts once.
    id          INTEGER PRIMARY KEY,
    job         TEXT NOT NULL REFERENCES jobs (id),
    -- NULL for the judge.
    run         INTEGER,
    model       TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    -- The reply broke off, so the provider may have billed more.
    broken      INTEGER NOT NULL,
    cost_usd    REAL
);
CREATE INDEX ledger_by_job ON ledger (job, cost_usd);

CREATE TRIGGER add_spend AFTER INSERT ON ledger WHEN new.cost_usd > 0
BEGIN
    UPDATE jobs SET spent_usd = spent_usd + new.cost_usd WHERE id = new.job;
END;

-- Providers that have asked for a wait, which every worker then keeps.
CREATE TABLE pauses (provider TEXT PRIMARY KEY, ends INTEGER NOT NULL);

-- The judge's answers, by a hash of the judge and all that it was shown.
CREATE TABLE judgements (key TEXT PRIMARY KEY, probability REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE baselines (
    suite  TEXT NOT NULL,
    source TEXT NOT NULL,
    job    TEXT NOT NULL REFERENCES jobs (id),
    PRIMARY KEY (suite, source)
);

-- Answers to the judge's questions from someone or something else. A run's latest label is the one that counts.
CREATE TABLE labels (
    sequence INTEGER PRIMARY KEY,
    job      TEXT NOT NULL,
    run      INTEGER NOT NULL,
    question TEXT NOT NULL,
    yes      INTEGER NOT NULL,
    labeller TEXT NOT NULL,
    FOREIGN KEY (job, run) REFERENCES runs (job, number)
);
CREATE INDEX labels_by_run ON labels (job, run);
