CREATE TABLE public.checking (
    id bigint NOT NULL,
    cents bigint,
    transfer bigint,
    memo text
);
CREATE TABLE public.journal (
    transfer bigint,
    cents bigint,
    note text
);
ALTER TABLE ONLY public.journal REPLICA IDENTITY FULL;
CREATE TABLE public.savings (
    id bigint NOT NULL,
    cents bigint,
    transfer bigint,
    memo text,
    c0 boolean,
    c1 smallint,
    c2 integer,
    c3 numeric,
    c4 numeric(12,2),
    c5 real,
    c6 double precision,
    c7 character varying(5),
    c8 character(4),
    c9 bytea,
    c10 date,
    c11 time(3) without time zone,
    c12 time with time zone,
    c13 timestamp without time zone,
    c14 timestamp with time zone,
    c15 interval,
    c16 uuid,
    c17 json,
    c18 jsonb,
    c19 xml,
    c20 inet,
    c21 integer[]
);
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.checking VALUES (0, 12499898, 2, 'mm');
INSERT INTO public.journal VALUES (1, 101, NULL);
INSERT INTO public.journal VALUES (2, 102, NULL);
INSERT INTO public.savings VALUES (1, 12500000, 0, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.savings VALUES (0, 12500203, 2, 'mm', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
CREATE PUBLICATION afterimage_@NAME@ WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = true);
COMMENT ON PUBLICATION afterimage_@NAME@ IS '{"pipeline_id":"049610f1-5a45-4409-9861-4c4079fd0477","target":"trail:@FOLDER@/target"}';
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.checking;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.journal;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.savings;
