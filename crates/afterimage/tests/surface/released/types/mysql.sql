-- Written by afterimage schema

CREATE SCHEMA IF NOT EXISTS "test_9adf97407f77";

CREATE TABLE "test_9adf97407f77"."sample" (
    "id" integer NOT NULL,
    "a_tiny" smallint,
    "a_small" integer,
    "a_medium" integer,
    "a_big" numeric(20,0),
    "a_bit" smallint,
    "a_year" smallint,
    "a_decimal" numeric(18,4),
    "a_float" real,
    "a_double" double precision,
    "a_date" date,
    "a_time" time(4) without time zone,
    "a_datetime" timestamp(3) without time zone,
    "a_stamp" timestamp with time zone,
    "a_char" character varying(4),
    "a_varchar" character varying(9),
    "a_text" text,
    "a_binary" bytea,
    "a_blob" bytea,
    "a_enum" text,
    "a_set" text,
    PRIMARY KEY ("id")
);
