PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE journal (transfer bigint, cents bigint, note text);
INSERT INTO "journal" VALUES (1, 101, NULL);
CREATE TABLE "afterimage_checkpoint" (pipeline text NOT NULL, entry text NOT NULL, value text NOT NULL, PRIMARY KEY (pipeline, entry));
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.epoch', '1798276774689151');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.made ["","checking"]', '{"schema":"","table":"checking"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.made ["","savings"]', '{"schema":"","table":"savings"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","checking"]', '["","checking","","checking"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","journal"]', '["","journal","","journal"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'database.table ["","savings"]', '["","savings","","savings"]');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'file/abe61016a445ab4f035d496d55791910/0', '{"length":2852,"hash":"abe61016a445ab4f035d496d55791910"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'joined/files', 'true');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"57215d37-c6a3-4bd5-bfd2-cb5ef4d285c9","source":"files","target":""}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'run', 'bfd49443-247a-45a0-b5b2-b563fa8d1057');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'file/abe61016a445ab4f035d496d55791910/1', '{"length":4769,"hash":"b2be0253e3f425c30b6395184e3d449f"}');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'parked', '2');
INSERT INTO "afterimage_checkpoint" VALUES ('@NAME@', 'file/abe61016a445ab4f035d496d55791910/2', '{"length":6689,"hash":"fd312ddcde77128c67fe0e96e6bcbb6e"}');
CREATE TABLE "afterimage_parked" (pipeline text NOT NULL, entry text NOT NULL, value text NOT NULL, PRIMARY KEY (pipeline, entry));
INSERT INTO "afterimage_parked" VALUES ('@NAME@', '000000000000/00000000', 'in use');
INSERT INTO "afterimage_parked" VALUES ('@NAME@', '000000000001/00000000', '{"parked":{"number":1,"parked_at":"2026-12-26T09:19:34.189970554Z","subject":"transaction","transaction_id":"9","reason":"journal: picky","fix":"mend the target''s rows or relax its constraint, then run again"}}
{"transaction":{"id":"9","committed_at":null,"bulk":false,"origin":null}}
{"table":{"name":{"schema":"","table":"checking"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:33.343Z"}}
{"change":{"schema":"","table":"checking","operation":"update","before":{"id":"0"},"after":{"cents":"12499898","memo":"mm","transfer":"2"},"whole_row":false}}
{"table":{"name":{"schema":"","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:19:33.343Z"}}
{"change":{"schema":"","table":"journal","operation":"insert","before":{},"after":{"cents":"102","note":"refused","transfer":"2"},"whole_row":true}}
{"table":{"name":{"schema":"","table":"savings"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:33.343Z"}}
{"change":{"schema":"","table":"savings","operation":"update","before":{"id":"0"},"after":{"cents":"12500203","memo":"mm","transfer":"2"},"whole_row":false}}
');
INSERT INTO "afterimage_parked" VALUES ('@NAME@', '000000000002/00000000', '{"parked":{"number":2,"parked_at":"2026-12-26T09:19:34.735786847Z","subject":"message","transaction_id":null,"reason":"@FOLDER@/source/messages.xml, line 3: journal: column note: \"refused\" is not a valid date","fix":"correct the value, or the column''s definition in the --schema file"}}
{"message":{"place":"@FOLDER@/source/messages.xml, line 3","key":null,"headers":[],"body":"<DEKafkaMessage><Header><BatchId>3</BatchId><ThreadId>0</ThreadId><MessageUniqueId>3-0-1</MessageUniqueId><MessageType>WholeBatch</MessageType><DETransmissionType>Batch</DETransmissionType><TransformationId>689776b5-b638-41c8-9d96-34acf759fd3e</TransformationId><ProviderId>689776B5-B638-41C8-9D96-34ACF759FD3E[afterimage]</ProviderId><MessageFormatVersion>1.0</MessageFormatVersion></Header><BatchUnits><BatchUnit><SourceTransactionId>14</SourceTransactionId><MessageUnits><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>checking</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:33.343</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\"id\":\"1\"}</BeforeImage><AfterImage>{\"cents\":\"12499796\",\"transfer\":\"3\",\"memo\":\"mmm\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Insert</SourceOperation><TargetOperation>Insert</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>journal</ClassifierName><KeysOfTarget /><SchemaLastModifiedDate>2026-12-26T09:19:33.343</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage /><AfterImage>{\"transfer\":\"3\",\"cents\":\"103\",\"note\":\"refused\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>savings</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:33.343</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\"id\":\"0\"}</BeforeImage><AfterImage>{\"cents\":\"12500306\",\"transfer\":\"3\",\"memo\":\"mmm\"}</AfterImage></MessagePayload></MessageUnit></MessageUnits></BatchUnit></BatchUnits></DEKafkaMessage>"}}
');
CREATE TABLE "checking" ("id" INTEGER NOT NULL, "cents" INTEGER, "transfer" INTEGER, "memo" TEXT, PRIMARY KEY ("id"));
INSERT INTO "checking" VALUES (0, 12500000, 0, '');
INSERT INTO "checking" VALUES (1, 12499899, 1, 'm');
CREATE TABLE "savings" ("id" INTEGER NOT NULL, "cents" INTEGER, "transfer" INTEGER, "memo" TEXT, PRIMARY KEY ("id"));
INSERT INTO "savings" VALUES (0, 12500101, 1, 'm');
INSERT INTO "savings" VALUES (1, 12500000, 0, '');
COMMIT;
PRAGMA application_id = 0;
PRAGMA user_version = 0;
PRAGMA schema_version = 7;
