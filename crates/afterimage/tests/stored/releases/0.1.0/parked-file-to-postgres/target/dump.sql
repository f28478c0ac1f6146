CREATE TABLE public.afterimage_checkpoint (
    pipeline text NOT NULL,
    entry text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.afterimage_parked (
    pipeline text NOT NULL,
    entry text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.checking (
    id bigint NOT NULL,
    cents bigint,
    transfer bigint,
    memo text
);
CREATE TABLE public.journal (
    transfer bigint,
    cents bigint,
    note text,
    rowid bigint NOT NULL
);
CREATE SEQUENCE public.journal_rowid_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.journal_rowid_seq OWNED BY public.journal.rowid;
CREATE TABLE public.savings (
    id bigint NOT NULL,
    cents bigint,
    transfer bigint,
    memo text
);
ALTER TABLE ONLY public.journal ALTER COLUMN rowid SET DEFAULT nextval('public.journal_rowid_seq'::regclass);
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.made ["public","checking"]', '{"schema":"public","table":"checking"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.made ["public","savings"]', '{"schema":"public","table":"savings"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","checking"]', '["public","checking","","checking"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","journal"]', '["public","journal","","journal"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","savings"]', '["public","savings","","savings"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'file/aa5bd7a176f4a67da681d12e5981cd63/0', '{"length":2852,"hash":"aa5bd7a176f4a67da681d12e5981cd63"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'joined/files', 'true');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'file/aa5bd7a176f4a67da681d12e5981cd63/1', '{"length":4769,"hash":"46494a255fe35ea5f5b5223f119b31d4"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798276774906542');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'file/aa5bd7a176f4a67da681d12e5981cd63/2', '{"length":6689,"hash":"f390558d43a0084452aa230de04a289b"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'parked', '2');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"0c4a7202-f774-4d48-abc0-ba09921a48f5","source":"files","target":""}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'run', 'f693cc0f-9e88-4330-afa9-ba9fb9be560e');
INSERT INTO public.afterimage_parked VALUES ('@NAME@', '000000000001/00000000', '{"parked":{"number":1,"parked_at":"2026-12-26T09:19:33.648788301Z","subject":"transaction","transaction_id":"9","reason":"journal: PostgreSQL says: new row for relation \"journal\" violates check constraint \"picky\" (Failing row contains (2, 102, refused, 5))","fix":"mend the target''s rows or relax its constraint, then run again"}}
{"transaction":{"id":"9","committed_at":null,"bulk":false,"origin":null}}
{"table":{"name":{"schema":"","table":"checking"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:30.212Z"}}
{"change":{"schema":"","table":"checking","operation":"update","before":{"id":"0"},"after":{"cents":"12499898","memo":"mm","transfer":"2"},"whole_row":false}}
{"table":{"name":{"schema":"","table":"journal"},"columns":[{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[],"defined_at":"2026-12-26T09:19:30.213Z"}}
{"change":{"schema":"","table":"journal","operation":"insert","before":{},"after":{"cents":"102","note":"refused","transfer":"2"},"whole_row":true}}
{"table":{"name":{"schema":"","table":"savings"},"columns":[{"name":"id","ty":"big_int","nullable":false,"postgres_type":null},{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null}],"key":[0],"defined_at":"2026-12-26T09:19:30.213Z"}}
{"change":{"schema":"","table":"savings","operation":"update","before":{"id":"0"},"after":{"cents":"12500203","memo":"mm","transfer":"2"},"whole_row":false}}
');
INSERT INTO public.afterimage_parked VALUES ('@NAME@', '000000000000/00000000', 'in use');
INSERT INTO public.afterimage_parked VALUES ('@NAME@', '000000000002/00000000', '{"parked":{"number":2,"parked_at":"2026-12-26T09:19:34.955616498Z","subject":"message","transaction_id":null,"reason":"@FOLDER@/source/messages.xml, line 3: journal: column note: \"refused\" is not a valid date","fix":"correct the value, or the column''s definition in the --schema file"}}
{"message":{"place":"@FOLDER@/source/messages.xml, line 3","key":null,"headers":[],"body":"<DEKafkaMessage><Header><BatchId>3</BatchId><ThreadId>0</ThreadId><MessageUniqueId>3-0-1</MessageUniqueId><MessageType>WholeBatch</MessageType><DETransmissionType>Batch</DETransmissionType><TransformationId>3e14e826-4664-435a-9677-cb7c1f99faa2</TransformationId><ProviderId>3E14E826-4664-435A-9677-CB7C1F99FAA2[afterimage]</ProviderId><MessageFormatVersion>1.0</MessageFormatVersion></Header><BatchUnits><BatchUnit><SourceTransactionId>14</SourceTransactionId><MessageUnits><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>checking</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:30.212</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\"id\":\"1\"}</BeforeImage><AfterImage>{\"cents\":\"12499796\",\"transfer\":\"3\",\"memo\":\"mmm\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Insert</SourceOperation><TargetOperation>Insert</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>journal</ClassifierName><KeysOfTarget /><SchemaLastModifiedDate>2026-12-26T09:19:30.213</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage /><AfterImage>{\"transfer\":\"3\",\"cents\":\"103\",\"note\":\"refused\"}</AfterImage></MessagePayload></MessageUnit><MessageUnit><SourceOperation>Update</SourceOperation><TargetOperation>Update</TargetOperation><OrderInBatchUnit>0</OrderInBatchUnit><SchemaName /><ClassifierName>savings</ClassifierName><KeysOfTarget><KeyOfTarget>id</KeyOfTarget></KeysOfTarget><SchemaLastModifiedDate>2026-12-26T09:19:30.213</SchemaLastModifiedDate><Schema /><MessagePayload><BeforeImage>{\"id\":\"0\"}</BeforeImage><AfterImage>{\"cents\":\"12500306\",\"transfer\":\"3\",\"memo\":\"mmm\"}</AfterImage></MessagePayload></MessageUnit></MessageUnits></BatchUnit></BatchUnits></DEKafkaMessage>"}}
');
INSERT INTO public.checking VALUES (0, 12500000, 0, '');
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.journal VALUES (1, 101, NULL, 1);
INSERT INTO public.savings VALUES (0, 12500101, 1, 'm');
INSERT INTO public.savings VALUES (1, 12500000, 0, '');
SELECT pg_catalog.setval('public.journal_rowid_seq', 5, true);
ALTER TABLE ONLY public.afterimage_checkpoint
    ADD CONSTRAINT afterimage_checkpoint_pkey PRIMARY KEY (pipeline, entry);
ALTER TABLE ONLY public.afterimage_parked
    ADD CONSTRAINT afterimage_parked_pkey PRIMARY KEY (pipeline, entry);
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
