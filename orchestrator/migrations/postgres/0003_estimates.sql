-- The part of `cost_usd` that is an estimate. NULL where there was no price to estimate with, and in earlier jobs.
ALTER TABLE ledger ADD COLUMN estimated_usd DOUBLE PRECISION;
-- The date of the list of prices, if the cost comes from it.
ALTER TABLE ledger ADD COLUMN price_date TEXT;
