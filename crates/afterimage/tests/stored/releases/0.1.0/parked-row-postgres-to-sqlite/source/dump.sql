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
    memo text
);
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.checking VALUES (0, 12499898, 2, 'mm');
INSERT INTO public.journal VALUES (1, 101, NULL);
INSERT INTO public.journal VALUES (2, 102, 'refused');
INSERT INTO public.savings VALUES (1, 12500000, 0, '');
INSERT INTO public.savings VALUES (0, 12500203, 2, 'mm');
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
CREATE PUBLICATION afterimage_@NAME@ WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = true);
COMMENT ON PUBLICATION afterimage_@NAME@ IS '{"pipeline_id":"d51b5ea1-1b12-4da4-b4d5-d941903dc966","target":"sqlite:@FOLDER@/target/bank.db"}';
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.checking;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.journal;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.savings;
