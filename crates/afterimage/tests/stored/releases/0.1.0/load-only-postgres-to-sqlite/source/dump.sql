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
INSERT INTO public.checking VALUES (0, 12500000, 0, '');
INSERT INTO public.checking VALUES (1, 12499899, 1, 'm');
INSERT INTO public.journal VALUES (1, 101, NULL);
INSERT INTO public.savings VALUES (1, 12500000, 0, '');
INSERT INTO public.savings VALUES (0, 12500101, 1, 'm');
ALTER TABLE ONLY public.checking
    ADD CONSTRAINT checking_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.savings
    ADD CONSTRAINT savings_pkey PRIMARY KEY (id);
