PRAGMA journal_mode = wal;
BEGIN;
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
INSERT INTO "transaction_notifications" VALUES (1, 'trail-1', '', 'checking', 1, '', '', '2026-12-26T09:18:37.315802Z', 1, 482, 1798276717315802);
INSERT INTO "transaction_notifications" VALUES (2, 'trail-2', '', 'journal', 1, '', '', '2026-12-26T09:18:37.334490Z', 2, 413, 1798276717334490);
INSERT INTO "transaction_notifications" VALUES (3, 'trail-3', '', 'savings', 1, '', '', '2026-12-26T09:18:37.348622Z', 3, 481, 1798276717348622);
INSERT INTO "transaction_notifications" VALUES (4, 'trail-4', '', 'unselected', 1, '', '', '2026-12-26T09:18:37.351656Z', 4, 412, 1798276717351656);
INSERT INTO "transaction_notifications" VALUES (5, 'trail-5', '', 'checking', 1, '', '', '2026-12-26T09:18:37.856752Z', 1, 528, 1798276717856752);
INSERT INTO "transaction_notifications" VALUES (6, 'trail-6', '', 'checking', 1, '', '', '2026-12-26T09:18:37.840925Z', 1, 572, 1798276717856752);
INSERT INTO "transaction_notifications" VALUES (7, 'trail-7', '', 'journal', 1, '', '', '2026-12-26T09:18:37.856923Z', 2, 459, 1798276717856923);
INSERT INTO "transaction_notifications" VALUES (8, 'trail-8', '', 'journal', 1, '', '', '2026-12-26T09:18:37.840925Z', 2, 503, 1798276717856923);
INSERT INTO "transaction_notifications" VALUES (9, 'trail-9', '', 'savings', 1, '', '', '2026-12-26T09:18:37.856996Z', 3, 527, 1798276717856996);
INSERT INTO "transaction_notifications" VALUES (10, 'trail-10', '', 'savings', 1, '', '', '2026-12-26T09:18:37.840925Z', 3, 571, 1798276717856996);
INSERT INTO "transaction_notifications" VALUES (11, 'trail-11', '', 'unselected', 1, '', '', '2026-12-26T09:18:37.857054Z', 4, 458, 1798276717857054);
INSERT INTO "transaction_notifications" VALUES (12, 'trail-12', '', 'unselected', 1, '', '', '2026-12-26T09:18:37.840925Z', 4, 503, 1798276717857054);
INSERT INTO "transaction_notifications" VALUES (13, '10', '', 'checking', 1, '', '', '2026-12-26T09:18:38.363000Z', 1, 654, 1798276718363000);
INSERT INTO "transaction_notifications" VALUES (14, '10', '', 'journal', 2, '', '', '2026-12-26T09:18:38.363000Z', 2, 558, 1798276718363000);
INSERT INTO "transaction_notifications" VALUES (15, '10', '', 'savings', 3, '', '', '2026-12-26T09:18:38.363000Z', 3, 654, 1798276718363000);
INSERT INTO "transaction_notifications" VALUES (16, '15', '', 'checking', 1, '', '', '2026-12-26T09:18:39.011000Z', 1, 727, 1798276719011000);
INSERT INTO "transaction_notifications" VALUES (17, '15', '', 'journal', 2, '', '', '2026-12-26T09:18:39.011000Z', 2, 608, 1798276719011000);
INSERT INTO "transaction_notifications" VALUES (18, '15', '', 'savings', 3, '', '', '2026-12-26T09:18:39.011000Z', 3, 728, 1798276719011000);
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
CREATE TABLE afterimage_trail (
    id TEXT NOT NULL,
    last_serial INTEGER NOT NULL DEFAULT 0,
    last_number INTEGER NOT NULL DEFAULT 0,
    last_file INTEGER NOT NULL DEFAULT 0,
    latest_time INTEGER NOT NULL DEFAULT -9223372036854775807,
    -- The audited tables and fields.
    selection TEXT NOT NULL DEFAULT '{}'
);
INSERT INTO "afterimage_trail" VALUES ('74c7c32d-ee2c-4346-ba97-8c9471973f4d', 14, 18, 4, 1798276719011000, '{}');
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
INSERT INTO "afterimage_trail_tables" VALUES ('', 'checking', '{"name":{"schema":"","table":"checking"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:18:37.307567177Z"}', 1, 1, 0, NULL);
INSERT INTO "afterimage_trail_tables" VALUES ('', 'journal', '{"name":{"schema":"","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:18:37.312476834Z"}', 1, 2, 0, NULL);
INSERT INTO "afterimage_trail_tables" VALUES ('', 'savings', '{"name":{"schema":"","table":"savings"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:18:37.314997695Z"}', 1, 3, 0, NULL);
INSERT INTO "afterimage_trail_tables" VALUES ('', 'unselected', '{"name":{"schema":"","table":"unselected"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:18:37.315136784Z"}', 1, 4, 0, NULL);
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
INSERT INTO "afterimage_trail_files" VALUES (1, '', 'checking', 800, 1, 16, 1798276719011000, 725);
INSERT INTO "afterimage_trail_files" VALUES (2, '', 'journal', 656, 2, 17, 1798276719011000, 606);
INSERT INTO "afterimage_trail_files" VALUES (3, '', 'savings', 802, 3, 18, 1798276719011000, 726);
INSERT INTO "afterimage_trail_files" VALUES (4, '', 'unselected', 556, 4, 12, 1798276717857054, NULL);
CREATE TABLE afterimage_checkpoint
    (pipeline TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (pipeline, key)) WITHOUT ROWID;
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'pipeline', '{"format":1,"id":"2744a024-8dee-4c7f-99c4-8151bd862ec4","source":"sqlite:@FOLDER@/bank.db","target":""}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'position', '{"entry":{"seq":15,"stamp":4747765793295192617},"address":"sqlite:@FOLDER@/bank.db","schema_version":35}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'run', 'f3dc7181-2ac1-4c2a-8a16-0fc596dfcabe');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'table/checking', '{"name":"checking","phase":{"following":2},"fields":[{"column":{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":2},{"column":{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":3}],"key":["id"],"layout":{"columns":[{"name":"id","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"memo","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":["id"]},"tally":{"rows":2,"sums":[4541103968,6012717147,4608864414,3892084842]},"defined_at":"2026-12-26T09:18:37.307567177Z"}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'table/journal', '{"name":"journal","phase":{"following":3},"fields":[{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":2}],"key":[],"layout":{"columns":[{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"note","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":[]},"tally":{"rows":3,"sums":[6305648647,5976251976,0]},"defined_at":"2026-12-26T09:18:37.312476834Z"}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'table/savings', '{"name":"savings","phase":{"following":4},"fields":[{"column":{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":2},{"column":{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":3}],"key":["id"],"layout":{"columns":[{"name":"id","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"memo","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":["id"]},"tally":{"rows":2,"sums":[4541103968,6305440153,3499145227,1582839610]},"defined_at":"2026-12-26T09:18:37.314997695Z"}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'table/unselected', '{"name":"unselected","phase":{"following":5},"fields":[{"column":{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":2}],"key":["id"],"layout":{"columns":[{"name":"id","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null}],"primary_key":["id"]},"tally":{"rows":1,"sums":[2844319735,2844319735,2844319735]},"defined_at":"2026-12-26T09:18:37.315136784Z"}');
INSERT INTO "afterimage_checkpoint" VALUES ('default', 'trail.epoch', '3');
CREATE INDEX afterimage_trail_ids ON transaction_notifications (transaction_id)
    WHERE table_number = 1;
CREATE INDEX afterimage_trail_aborted_ids ON afterimage_trail_aborted (transaction_id);
CREATE INDEX afterimage_trail_unmarked ON afterimage_trail_files (file)
    WHERE unmarked_run IS NOT NULL;
COMMIT;
PRAGMA application_id = 0;
PRAGMA user_version = 0;
PRAGMA schema_version = 9;
