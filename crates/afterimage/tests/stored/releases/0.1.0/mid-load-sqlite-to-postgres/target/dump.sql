CREATE TABLE public.afterimage_checkpoint (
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
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"8dfa4fcd-513c-4e04-9ba5-aeb0b1026978","source":"sqlite:@FOLDER@/source/bank.db","target":""}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'run', '8e9b32e9-ed6b-4603-a335-0651c40360e2');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'table/savings', '{"name":"savings","phase":"waiting","fields":[{"column":{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":2},{"column":{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":3}],"key":["id"],"layout":{"columns":[{"name":"id","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"memo","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":["id"]},"tally":{"rows":0,"sums":[0,0,0,0]},"defined_at":"2026-12-26T09:19:13.894132863Z"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798276753886211');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'position', '{"entry":{"seq":4,"stamp":-1767773378776727241},"address":"sqlite:@FOLDER@/source/bank.db","schema_version":29}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'table/checking', '{"name":"checking","phase":{"following":2},"fields":[{"column":{"name":"id","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":2},{"column":{"name":"memo","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":3}],"key":["id"],"layout":{"columns":[{"name":"id","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"memo","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":["id"]},"tally":{"rows":2,"sums":[4541103968,4508023072,5650823155,4323077381]},"defined_at":"2026-12-26T09:19:13.893930666Z"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'table/journal', '{"name":"journal","phase":"loading","fields":[{"column":{"name":"transfer","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":0},{"column":{"name":"cents","ty":"big_int","nullable":true,"postgres_type":null},"affinity":"integer","is_mixed":false,"slot":1},{"column":{"name":"note","ty":{"text":null},"nullable":true,"postgres_type":null},"affinity":"text","is_mixed":false,"slot":2}],"key":[],"layout":{"columns":[{"name":"transfer","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"cents","suggests":"big_int","is_required":false,"is_rowid":false,"default":null},{"name":"note","suggests":{"text":null},"is_required":false,"is_rowid":false,"default":null}],"primary_key":[]},"tally":{"rows":0,"sums":[0,0,0]},"defined_at":"2026-12-26T09:19:13.894067113Z"}');
INSERT INTO public.checking VALUES (0, 12499898, 2, 'mm');
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.journal VALUES (1, 101, '@X_TIMES_200000@', 1);
SELECT pg_catalog.setval('public.journal_rowid_seq', 1, true);
ALTER TABLE ONLY public.afterimage_checkpoint
    ADD CONSTRAINT afterimage_checkpoint_pkey PRIMARY KEY (pipeline, entry);
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
