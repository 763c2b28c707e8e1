-- 1 if the request asked for the flex tier, and its reply did not name that tier.
ALTER TABLE ledger ADD COLUMN missed_flex BIGINT NOT NULL DEFAULT 0;
