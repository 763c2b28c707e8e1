-- A released migration is never edited: a change to the schema is a new file.
-- `../sqlite` has the same tables, and says what each column holds.

CREATE FUNCTION now_ms() RETURNS BIGINT LANGUAGE sql STABLE
AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000)::BIGINT';

CREATE TABLE store (id TEXT NOT NULL);
INSERT INTO store VALUES (substr(md5(gen_random_uuid()::text), 1, 16));

CREATE TABLE jobs (
    sequence   BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    parent     TEXT REFERENCES jobs (id),
    suite      TEXT NOT NULL,
    source     TEXT NOT NULL,
    created    BIGINT NOT NULL,
    planned    BIGINT NOT NULL,
    status     TEXT NOT NULL,
    reason     TEXT,
    open_round BIGINT NOT NULL DEFAULT 0,
    seconds    DOUBLE PRECISION NOT NULL DEFAULT 0,
    budget_usd DOUBLE PRECISION,
    spent_usd  DOUBLE PRECISION NOT NULL DEFAULT 0,
    stopped    TEXT,
    revision   BIGINT NOT NULL DEFAULT 0,
    gate       TEXT,
    live       TEXT,
    live_limit BIGINT
);

CREATE INDEX jobs_by_parent ON jobs (parent);

CREATE TABLE job_inputs (
    job    TEXT PRIMARY KEY REFERENCES jobs (id),
    format BIGINT NOT NULL,
    inputs BYTEA NOT NULL
);

CREATE TABLE workers (
    id          TEXT PRIMARY KEY,
    job         TEXT,
    host        TEXT NOT NULL,
    machine     TEXT NOT NULL,
    pid         BIGINT NOT NULL,
    slots       BIGINT NOT NULL,
    lease       BIGINT NOT NULL,
    renewed     BIGINT NOT NULL
);

CREATE TABLE runs (
    job      TEXT NOT NULL REFERENCES jobs (id),
    number   BIGINT NOT NULL,
    agent    BIGINT NOT NULL,
    variant  BIGINT NOT NULL,
    prompt   BIGINT NOT NULL,
    repeat   BIGINT NOT NULL,
    state    TEXT NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'ended', 'failed')),
    attempt  BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    retries  BIGINT NOT NULL DEFAULT 0,
    losses   BIGINT NOT NULL DEFAULT 0,
    wrote    BOOLEAN NOT NULL DEFAULT false,
    score    TEXT,
    judge    TEXT,
    PRIMARY KEY (job, number)
);
CREATE INDEX queued_runs ON runs (job, repeat, failures, number) WHERE state = 'queued';
CREATE INDEX done_runs ON runs (job, number) WHERE state IN ('ended', 'failed');
CREATE INDEX failed_runs ON runs (job, number) WHERE state = 'failed';
CREATE INDEX runs_for_the_judge ON runs (job, judge, number) WHERE judge IS NOT NULL;

CREATE TABLE attempts (
    job        TEXT NOT NULL,
    run        BIGINT NOT NULL,
    number     BIGINT NOT NULL,
    worker     TEXT NOT NULL,
    image      TEXT NOT NULL,
    started    BIGINT NOT NULL,
    ended      BIGINT,
    outcome    TEXT,
    format     BIGINT,
    transcript BYTEA,
    PRIMARY KEY (job, run, number),
    FOREIGN KEY (job, run) REFERENCES runs (job, number)
);
CREATE INDEX open_attempts ON attempts (job, worker) WHERE ended IS NULL;

CREATE TABLE ledger (
    id          BIGINT PRIMARY KEY,
    job         TEXT NOT NULL REFERENCES jobs (id),
    run         BIGINT,
    model       TEXT NOT NULL,
    input       BIGINT NOT NULL,
    output      BIGINT NOT NULL,
    cache_read  BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    broken      BIGINT NOT NULL,
    cost_usd    DOUBLE PRECISION
);
CREATE INDEX ledger_by_job ON ledger (job, cost_usd);

CREATE FUNCTION add_spend() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE jobs SET spent_usd = spent_usd + new.cost_usd WHERE id = new.job;
    RETURN NULL;
END
$$;
CREATE TRIGGER add_spend AFTER INSERT ON ledger FOR EACH ROW WHEN (new.cost_usd > 0) EXECUTE FUNCTION add_spend();

CREATE TABLE pauses (provider TEXT PRIMARY KEY, ends BIGINT NOT NULL);

CREATE TABLE judgements (key TEXT PRIMARY KEY, probability DOUBLE PRECISION NOT NULL);

CREATE TABLE baselines (
    suite  TEXT NOT NULL,
    source TEXT NOT NULL,
    job    TEXT NOT NULL REFERENCES jobs (id),
    PRIMARY KEY (suite, source)
);

CREATE TABLE labels (
    sequence BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job      TEXT NOT NULL,
    run      BIGINT NOT NULL,
    question TEXT NOT NULL,
    yes      BOOLEAN NOT NULL,
    labeller TEXT NOT NULL,
    FOREIGN KEY (job, run) REFERENCES runs (job, number)
);
CREATE INDEX labels_by_run ON labels (job, run);
