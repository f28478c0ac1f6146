CREATE TABLE transaction_notifications (
    number INTEGER PRIMARY KEY,
    transaction_id TEXT,
    schema TEXT,
    "table" TEXT,
    table_number INTEGER,
    session TEXT,
    user TEXT,
    commit_time TEXT,
    file INTEGER,
    offset INTEGER,
    -- The latest commit time up to here, in microseconds. It never falls, so it can be bisected.
    latest_time INTEGER
);
CREATE INDEX afterimage_trail_ids ON transaction_notifications (transaction_id)
    WHERE table_number = 1;

-- The notifications that were never made. Here a transaction's rows share one number.
CREATE TABLE afterimage_trail_aborted (
    number INTEGER,
    transaction_id TEXT,
    schema TEXT,
    "table" TEXT,
    table_number INTEGER,
    session TEXT,
    user TEXT,
    commit_time TEXT,
    file INTEGER,
    offset INTEGER,
    PRIMARY KEY (number, table_number)
) WITHOUT ROWID;
CREATE INDEX afterimage_trail_aborted_ids ON afterimage_trail_aborted (transaction_id);

CREATE TABLE afterimage_trail (
    id TEXT NOT NULL,
    last_serial INTEGER NOT NULL DEFAULT 0,
    last_number INTEGER NOT NULL DEFAULT 0,
    last_file INTEGER NOT NULL DEFAULT 0,
    latest_time INTEGER NOT NULL DEFAULT -9223372036854775807,
    -- The audited tables and fields.
    selection TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE afterimage_trail_tables (
    schema TEXT,
    "table" TEXT,
    definition TEXT,
    has_rows INTEGER NOT NULL DEFAULT 0,
    active_file INTEGER,
    -- The last notification that was purged, and the latest commit time among those.
    purged_number INTEGER NOT NULL DEFAULT 0,
    purged_time INTEGER,
    PRIMARY KEY (schema, "table")
) WITHOUT ROWID;

CREATE TABLE afterimage_trail_files (
    file INTEGER PRIMARY KEY,
    schema TEXT NOT NULL,
    "table" TEXT NOT NULL,
    length INTEGER NOT NULL,
    first_number INTEGER,
    last_number INTEGER,
    latest_time INTEGER,
    -- A committed run that may still be marked Prepared.
    unmarked_run INTEGER
);
CREATE INDEX afterimage_trail_unmarked ON afterimage_trail_files (file)
    WHERE unmarked_run IS NOT NULL;
