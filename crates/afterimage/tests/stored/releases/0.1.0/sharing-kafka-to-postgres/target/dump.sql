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
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'offset/@SOURCE@/1', '{"next":0,"last":null}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.made ["public","checking"]', '{"schema":"public","table":"checking"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.made ["public","savings"]', '{"schema":"public","table":"savings"}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","checking"]', '["public","checking","","checking"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","journal"]', '["public","journal","","journal"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.table ["public","savings"]', '["public","savings","","savings"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'joined/@SOURCE@/0', 'true');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.epoch', '1798276756720353');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'database.share 1798276756720353', '["@SOURCE@/0","@SOURCE@/1"]');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'offset/@SOURCE@/0', '{"next":2,"last":[1,@TIMESTAMP_1@]}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'pipeline', '{"format":1,"id":"6c9db484-3033-4149-b07a-d7771270a26f","source":"topic @SOURCE@ of Kafka cluster @CLUSTER_ID@","target":""}');
INSERT INTO public.afterimage_checkpoint VALUES ('@NAME@', 'run', '39869b65-411f-4e19-b78d-2fe3669d93f7');
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.checking VALUES (0, 12499898, 2, 'mm');
INSERT INTO public.journal VALUES (1, 101, NULL, 1);
INSERT INTO public.journal VALUES (2, 102, NULL, 2);
INSERT INTO public.savings VALUES (1, 12500000, 0, '');
INSERT INTO public.savings VALUES (0, 12500203, 2, 'mm');
SELECT pg_catalog.setval('public.journal_rowid_seq', 2, true);
ALTER TABLE ONLY public.afterimage_checkpoint
    ADD CONSTRAINT afterimage_checkpoint_pkey PRIMARY KEY (pipeline, entry);
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
