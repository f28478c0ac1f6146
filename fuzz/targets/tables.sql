-- The tables that the seeds of `messages` and `scripts` speak of.
CREATE TABLE s.t (
    id integer PRIMARY KEY, n numeric(9, 2), v varchar(9), c char(4), f double precision,
    ok boolean, b bytea, d date, tm time(3), ts timestamp, tz timestamptz, u uuid, j jsonb,
    a numeric(5, 1)[], i interval
);
CREATE TABLE total (code text PRIMARY KEY, n numeric(9, 1));
