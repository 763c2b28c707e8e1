-- What the user calls the job.
ALTER TABLE jobs ADD COLUMN name TEXT;
-- Copied from the job's inputs, so that a list need not unpack them. NULL in earlier jobs, until they are first listed.
ALTER TABLE jobs ADD COLUMN kind TEXT;
ALTER TABLE jobs ADD COLUMN simulated BOOLEAN;
