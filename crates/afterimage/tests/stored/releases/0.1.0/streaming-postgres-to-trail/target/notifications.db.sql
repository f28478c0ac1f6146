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
INSERT INTO "transaction_notifications" VALUES (1, 'trail-1', 'public', 'checking', 1, '', '', '2026-12-26T09:18:38.522734Z', 1, 488, 1798276718522734);
INSERT INTO "transaction_notifications" VALUES (2, 'trail-2', 'public', 'journal', 1, '', '', '2026-12-26T09:18:38.532310Z', 2, 419, 1798276718532310);
INSERT INTO "transaction_notifications" VALUES (3, 'trail-3', 'public', 'savings', 1, '', '', '2026-12-26T09:18:38.535040Z', 3, 2016, 1798276718535040);
INSERT INTO "transaction_notifications" VALUES (4, 'trail-4', 'public', 'checking', 1, '', '', '2026-12-26T09:18:38.636228Z', 1, 534, 1798276718636228);
INSERT INTO "transaction_notifications" VALUES (5, 'trail-5', 'public', 'checking', 1, '', '', '2026-12-26T09:18:38.596242Z', 1, 578, 1798276718636228);
INSERT INTO "transaction_notifications" VALUES (6, 'trail-6', 'public', 'journal', 1, '', '', '2026-12-26T09:18:38.636354Z', 2, 465, 1798276718636354);
INSERT INTO "transaction_notifications" VALUES (7, 'trail-7', 'public', 'journal', 1, '', '', '2026-12-26T09:18:38.596242Z', 2, 509, 1798276718636354);
INSERT INTO "transaction_notifications" VALUES (8, 'trail-8', 'public', 'savings', 1, '', '', '2026-12-26T09:18:38.636412Z', 3, 2062, 1798276718636412);
INSERT INTO "transaction_notifications" VALUES (9, 'trail-9', 'public', 'savings', 1, '', '', '2026-12-26T09:18:38.596242Z', 3, 2106, 1798276718636412);
INSERT INTO "transaction_notifications" VALUES (10, '0/553332E8', 'public', 'checking', 1, '', '', '2026-12-26T09:18:38.935503Z', 4, 487, 1798276718935503);
INSERT INTO "transaction_notifications" VALUES (11, '0/553332E8', 'public', 'journal', 2, '', '', '2026-12-26T09:18:38.935503Z', 2, 564, 1798276718935503);
INSERT INTO "transaction_notifications" VALUES (12, '0/553332E8', 'public', 'savings', 3, '', '', '2026-12-26T09:18:38.935503Z', 5, 2015, 1798276718935503);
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
INSERT INTO "afterimage_trail" VALUES ('c9717c84-69f0-41da-8c8f-5f90464bd8d2', 10, 12, 5, 1798276718935503, '{}');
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
INSERT INTO "afterimage_trail_tables" VALUES ('public', 'checking', '{"name":{"schema":"public","table":"checking"},"columns":[{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:18:38.621875872Z"}', 1, 4, 0, NULL);
INSERT INTO "afterimage_trail_tables" VALUES ('public', 'journal', '{"name":{"schema":"public","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:18:38.629499471Z"}', 1, 2, 0, NULL);
INSERT INTO "afterimage_trail_tables" VALUES ('public', 'savings', '{"name":{"schema":"public","table":"savings"},"columns":[{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null},{"name":"c0","ty":"boolean","nullable":true,"postgres_type":null},{"name":"c1","ty":"small_int","nullable":true,"postgres_type":null},{"name":"c2","ty":"integer","nullable":true,"postgres_type":null},{"name":"c3","ty":{"decimal":null},"nullable":true,"postgres_type":null},{"name":"c4","ty":{"decimal":{"precision":12,"scale":2}},"nullable":true,"postgres_type":null},{"name":"c5","ty":"real","nullable":true,"postgres_type":null},{"name":"c6","ty":"double","nullable":true,"postgres_type":null},{"name":"c7","ty":{"text":5},"nullable":true,"postgres_type":null},{"name":"c8","ty":{"char":4},"nullable":true,"postgres_type":null},{"name":"c9","ty":"binary","nullable":true,"postgres_type":null},{"name":"c10","ty":"date","nullable":true,"postgres_type":null},{"name":"c11","ty":{"time":3},"nullable":true,"postgres_type":null},{"name":"c12","ty":"other","nullable":true,"postgres_type":"time with time zone"},{"name":"c13","ty":{"timestamp":6},"nullable":true,"postgres_type":null},{"name":"c14","ty":{"timestamp_tz":6},"nullable":true,"postgres_type":null},{"name":"c15","ty":"other","nullable":true,"postgres_type":"interval"},{"name":"c16","ty":"uuid","nullable":true,"postgres_type":null},{"name":"c17","ty":"json","nullable":true,"postgres_type":null},{"name":"c18","ty":"json","nullable":true,"postgres_type":"jsonb"},{"name":"c19","ty":"other","nullable":true,"postgres_type":"xml"},{"name":"c20","ty":"other","nullable":true,"postgres_type":"inet"},{"name":"c21","ty":"other","nullable":true,"postgres_type":"integer[]"}],"key":[0],"defined_at":"2026-12-26T09:18:38.635213315Z"}', 1, 5, 0, NULL);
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
INSERT INTO "afterimage_trail_files" VALUES (1, 'public', 'checking', 658, 1, 5, 1798276718636228, NULL);
INSERT INTO "afterimage_trail_files" VALUES (2, 'public', 'journal', 620, 2, 11, 1798276718935503, 562);
INSERT INTO "afterimage_trail_files" VALUES (3, 'public', 'savings', 2230, 3, 9, 1798276718636412, NULL);
INSERT INTO "afterimage_trail_files" VALUES (4, 'public', 'checking', 552, 10, 10, 1798276718935503, 485);
INSERT INTO "afterimage_trail_files" VALUES (5, 'public', 'savings', 2102, 12, 12, 1798276718935503, 2013);
CREATE TABLE afterimage_checkpoint
    (pipeline TEXT, key TEXT, value TEXT NOT NULL, PRIMARY KEY (pipeline, key)) WITHOUT ROWID;
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'horizon', '@NEXT_XID@');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"049610f1-5a45-4409-9861-4c4079fd0477","source":"database @SOURCE@ of PostgreSQL system @SYSTEM_IDENTIFIER@","target":""}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'position', '{"lsn":@LSN@,"timeline":1}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'run', '3298be41-0989-4229-8b4f-0df8043855b8');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","checking"]', '{"schema":"public","table":"checking","oid":@CHECKING_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@CHECKING_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]]],"column_numbers":{"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:18:38.621875872Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":4,"parts":{"@CHECKING_OID@":{"file":@CHECKING_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","journal"]', '{"schema":"public","table":"journal","oid":@JOURNAL_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@JOURNAL_PUBLICATION_OID@,"columns":[["transfer",[20,-1]],["cents",[20,-1]],["note",[25,-1]]],"column_numbers":{"cents":2,"note":3,"transfer":1},"key":[],"key_is_enforced":false,"defined_at":"2026-12-26T09:18:38.629499471Z","seen":{"attributes":[{"number":1,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"note","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":3,"parts":{"@JOURNAL_OID@":{"file":@JOURNAL_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","savings"]', '{"schema":"public","table":"savings","oid":@SAVINGS_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@SAVINGS_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]],["c0",[16,-1]],["c1",[21,-1]],["c2",[23,-1]],["c3",[1700,-1]],["c4",[1700,786438]],["c5",[700,-1]],["c6",[701,-1]],["c7",[1043,9]],["c8",[1042,8]],["c9",[17,-1]],["c10",[1082,-1]],["c11",[1083,3]],["c12",[1266,-1]],["c13",[1114,-1]],["c14",[1184,-1]],["c15",[1186,-1]],["c16",[2950,-1]],["c17",[114,-1]],["c18",[3802,-1]],["c19",[142,-1]],["c20",[869,-1]],["c21",[1007,-1]]],"column_numbers":{"c0":5,"c1":6,"c10":15,"c11":16,"c12":17,"c13":18,"c14":19,"c15":20,"c16":21,"c17":22,"c18":23,"c19":24,"c2":7,"c20":25,"c21":26,"c3":8,"c4":9,"c5":10,"c6":11,"c7":12,"c8":13,"c9":14,"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:18:38.635213315Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":5,"name":"c0","ty":[16,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":6,"name":"c1","ty":[21,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":7,"name":"c2","ty":[23,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":8,"name":"c3","ty":[1700,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":9,"name":"c4","ty":[1700,786438],"is_required":false,"changed_by":@CREATING_XID@},{"number":10,"name":"c5","ty":[700,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":11,"name":"c6","ty":[701,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":12,"name":"c7","ty":[1043,9],"is_required":false,"changed_by":@CREATING_XID@},{"number":13,"name":"c8","ty":[1042,8],"is_required":false,"changed_by":@CREATING_XID@},{"number":14,"name":"c9","ty":[17,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":15,"name":"c10","ty":[1082,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":16,"name":"c11","ty":[1083,3],"is_required":false,"changed_by":@CREATING_XID@},{"number":17,"name":"c12","ty":[1266,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":18,"name":"c13","ty":[1114,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":19,"name":"c14","ty":[1184,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":20,"name":"c15","ty":[1186,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":21,"name":"c16","ty":[2950,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":22,"name":"c17","ty":[114,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":23,"name":"c18","ty":[3802,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":24,"name":"c19","ty":[142,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":25,"name":"c20","ty":[869,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":26,"name":"c21","ty":[1007,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":26,"parts":{"@SAVINGS_OID@":{"file":@SAVINGS_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'trail.epoch', '2');
CREATE INDEX afterimage_trail_ids ON transaction_notifications (transaction_id)
    WHERE table_number = 1;
CREATE INDEX afterimage_trail_aborted_ids ON afterimage_trail_aborted (transaction_id);
CREATE INDEX afterimage_trail_unmarked ON afterimage_trail_files (file)
    WHERE unmarked_run IS NOT NULL;
COMMIT;
PRAGMA application_id = 0;
PRAGMA user_version = 0;
PRAGMA schema_version = 9;
