BEGIN TRANSACTION;
CREATE TABLE afterimage_trail (
    id TEXT NOT NULL,
    last_serial INTEGER NOT NULL DEFAULT 0,
    last_number INTEGER NOT NULL DEFAULT 0,
    last_file INTEGER NOT NULL DEFAULT 0,
    latest_time INTEGER NOT NULL DEFAULT -9223372036854775807,
    -- The audited tables and fields.
    selection TEXT NOT NULL DEFAULT '{}'
);
INSERT INTO "afterimage_trail" VALUES('d6e71ac1-ee04-4da8-90e9-0a967e79e374',3,2,2,1798200160605130,'{}');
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
INSERT INTO "afterimage_trail_aborted" VALUES(2,'2','','part',1,'stores','ada','2026-12-25T12:02:40.571283Z',1,560);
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
INSERT INTO "afterimage_trail_files" VALUES(1,'','part',735,1,2,1798200160605130,642);
INSERT INTO "afterimage_trail_files" VALUES(2,'','part',993,2,2,1798200160605130,538);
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
INSERT INTO "afterimage_trail_tables" VALUES('','part','{"name":{"schema":"","table":"part"},"columns":[{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},{"name":"name","ty":{"text":null},"nullable":true,"postgres_type":null},{"name":"photo","ty":"binary","nullable":true,"postgres_type":null},{"name":"weight","ty":"double","nullable":true,"postgres_type":null},{"name":"bin","ty":"big_int","nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-25T12:02:40.603376987Z"}',1,2,0,NULL);
CREATE TABLE part (id INTEGER PRIMARY KEY, name TEXT, photo BLOB, weight REAL, bin INT DEFAULT 7);
INSERT INTO "part" VALUES(1,'Zürich',X'00FF',0.1,7);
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
INSERT INTO "transaction_notifications" VALUES(1,'1','','part',1,'stores','ada','2026-12-25T12:02:40.513804Z',1,473,1798200160513804);
INSERT INTO "transaction_notifications" VALUES(2,'3','','part',1,'stores','ada','2026-12-25T12:02:40.605130Z',1,644,1798200160605130);
CREATE INDEX afterimage_trail_ids ON transaction_notifications (transaction_id)
    WHERE table_number = 1;
CREATE INDEX afterimage_trail_aborted_ids ON afterimage_trail_aborted (transaction_id);
CREATE INDEX afterimage_trail_unmarked ON afterimage_trail_files (file)
    WHERE unmarked_run IS NOT NULL;
COMMIT;
