-- A suite's baseline may be several jobs.
CREATE TABLE pinned (
    job    TEXT NOT NULL PRIMARY KEY REFERENCES jobs (id),
    suite  TEXT NOT NULL,
    source TEXT NOT NULL
);
INSERT INTO pinned (job, suite, source) SELECT job, suite, source FROM baselines;
DROP TABLE baselines;
ALTER TABLE pinned RENAME TO baselines;
