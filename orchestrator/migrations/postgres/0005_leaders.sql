-- The worker that last took the lead of the job. No other may make a coordinator's writes.
ALTER TABLE jobs ADD COLUMN leader TEXT;

-- The sealed prompts that have judged a tune's final, by digest. A row outlives its job.
CREATE TABLE finals (
    prompt TEXT NOT NULL,
    job    TEXT NOT NULL,
    PRIMARY KEY (prompt, job)
);
