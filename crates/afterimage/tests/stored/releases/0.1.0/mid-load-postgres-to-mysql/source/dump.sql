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
INSERT INTO public.checking VALUES (1, 12499584, 7, 'mmmmmmm');
INSERT INTO public.checking VALUES (0, 12499580, 8, 'mmmmmmmm');
INSERT INTO public.journal VALUES (1, 101, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (2, 102, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (3, 103, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (4, 104, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (5, 105, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (6, 106, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (7, 107, '@X_TIMES_200000@');
INSERT INTO public.journal VALUES (8, 108, '@X_TIMES_200000@');
INSERT INTO public.savings VALUES (1, 12500000, 0, '');
INSERT INTO public.savings VALUES (0, 12500836, 8, 'mmmmmmmm');
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
CREATE PUBLICATION afterimage_@NAME@ WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = true);
COMMENT ON PUBLICATION afterimage_@NAME@ IS '{"pipeline_id":"d9584cde-0dd7-4199-9499-d05973b3f8da","target":"mysql://root@@TARGET_SERVER@/@TARGET@"}';
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.checking;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.journal;
ALTER PUBLICATION afterimage_@NAME@ ADD TABLE ONLY public.savings;
