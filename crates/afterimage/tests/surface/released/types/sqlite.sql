-- Written by afterimage schema

CREATE TABLE "sample" (
    "id" bigint NOT NULL,
    "a_real" double precision,
    "a_text" text,
    "a_varchar" text,
    "a_blob" bytea,
    "a_decimal" numeric,
    "a_bool" boolean,
    "a_date" text,
    "a_stamp" text,
    "a_untyped" text,
    PRIMARY KEY ("id")
);
