-- The tasks whose tests were seen to fail untouched, and to pass with the solution.
CREATE TABLE sound_tasks (
    -- Of the task's workspace, image, verifier and solution.
    digest            TEXT PRIMARY KEY,
    makes_its_program BOOLEAN NOT NULL
);
