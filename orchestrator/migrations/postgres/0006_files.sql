-- Each distinct file that a job's runs get. Earlier jobs hold their files in their inputs.
CREATE TABLE files (
    -- The SHA-256 of the file.
    digest TEXT PRIMARY KEY,
    -- Compressed with zstd.
    bytes  BYTEA NOT NULL
);

-- The files that a job refers to. Those of a gate's baseline may be missing from `files`.
CREATE TABLE job_files (
    job    TEXT NOT NULL REFERENCES jobs (id),
    digest TEXT NOT NULL,
    PRIMARY KEY (job, digest)
);
CREATE INDEX job_files_by_digest ON job_files (digest);
