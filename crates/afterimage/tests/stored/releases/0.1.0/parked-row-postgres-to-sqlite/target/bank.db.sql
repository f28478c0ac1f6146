PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE journal (transfer bigint, cents bigint, note text);
INSERT INTO "journal" VALUES (1, 101, NULL);
CREATE TABLE "afterimage_checkpoint" (pipeline text NOT NULL, entry text NOT NULL, value text NOT NULL, PRIMARY KEY (pipeline, entry));
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.epoch', '1798276783473798');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.made ["","checking"]', '{"schema":"","table":"checking"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.made ["","savings"]', '{"schema":"","table":"savings"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","checking"]', '["","checking","public","checking"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","journal"]', '["","journal","public","journal"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","savings"]', '["","savings","public","savings"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"d51b5ea1-1b12-4da4-b4d5-d941903dc966","source":"database @SOURCE@ of PostgreSQL system @SYSTEM_IDENTIFIER@","target":""}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'run', 'f4b6a366-e482-44e9-9bfb-76de26267f2e');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","checking"]', '{"schema":"public","table":"checking","oid":@CHECKING_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@CHECKING_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]]],"column_numbers":{"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:19:43.388214143Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":4,"parts":{"@CHECKING_OID@":{"file":@CHECKING_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","journal"]', '{"schema":"public","table":"journal","oid":@JOURNAL_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@JOURNAL_PUBLICATION_OID@,"columns":[["transfer",[20,-1]],["cents",[20,-1]],["note",[25,-1]]],"column_numbers":{"cents":2,"note":3,"transfer":1},"key":[],"key_is_enforced":false,"defined_at":"2026-12-26T09:19:43.415921757Z","seen":{"attributes":[{"number":1,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"note","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":3,"parts":{"@JOURNAL_OID@":{"file":@JOURNAL_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'table/["public","savings"]', '{"schema":"public","table":"savings","oid":@SAVINGS_OID@,"phase":{"following":{"snapshot":@LSN@}},"publication_entry":@SAVINGS_PUBLICATION_OID@,"columns":[["id",[20,-1]],["cents",[20,-1]],["transfer",[20,-1]],["memo",[25,-1]]],"column_numbers":{"cents":2,"id":1,"memo":4,"transfer":3},"key":["id"],"key_is_enforced":true,"defined_at":"2026-12-26T09:19:43.436172929Z","seen":{"attributes":[{"number":1,"name":"id","ty":[20,-1],"is_required":true,"changed_by":@CREATING_XID@},{"number":2,"name":"cents","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":3,"name":"transfer","ty":[20,-1],"is_required":false,"changed_by":@CREATING_XID@},{"number":4,"name":"memo","ty":[25,-1],"is_required":false,"changed_by":@CREATING_XID@}],"last_number":4,"parts":{"@SAVINGS_OID@":{"file":@SAVINGS_OID@,"changed_by":@CREATING_XID@,"attached_by":0}}},"filled":[],"truncated_by":null,"is_stale":false,"gap":null}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'position', '{"lsn":@LSN@,"timeline":1}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'parked', '1');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'horizon', '@NEXT_XID@');
CREATE TABLE "afterimage_parked" (pipeline text NOT NULL, entry text NOT NULL, value text NOT NULL, PRIMARY KEY (pipeline, entry));
INSERT INTO "afterimage_parked" VALUES ('@NAME@', '000000000000/00000000', 'in use');
INSERT INTO "afterimage_parked" VALUES ('@NAME@', '000000000001/00000000', '{"parked":{"number":1,"parked_at":"2026-12-26T09:19:43.466075347Z","subject":"row","transaction_id":null,"reason":"public.journal: picky","fix":"mend the target''s rows or relax its constraint, then run again"}}
{"transaction":{"id":null,"committed_at":"2026-12-26T09:19:43.369709548Z","bulk":true,"origin":null}}
{"table":{"name":{"schema":"public","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:19:43.415921757Z"}}
{"change":{"schema":"public","table":"journal","operation":"insert","before":{},"after":{"cents":"102","note":"refused","transfer":"2"},"whole_row":true}}
');
CREATE TABLE "checking" ("id" INTEGER NOT NULL, "cents" INTEGER, "transfer" INTEGER, "memo" TEXT, PRIMARY KEY ("id"));
INSERT INTO "checking" VALUES (0, 12499898, 2, 'mm');
INSERT INTO "checking" VALUES (1, 12499899, 1, 'm');
CREATE TABLE "savings" ("id" INTEGER NOT NULL, "cents" INTEGER, "transfer" INTEGER, "memo" TEXT, PRIMARY KEY ("id"));
INSERT INTO "savings" VALUES (0, 12500203, 2, 'mm');
INSERT INTO "savings" VALUES (1, 12500000, 0, '');
COMMIT;
PRAGMA application_id = 0;
PRAGMA user_version = 0;
PRAGMA schema_version = 7;
