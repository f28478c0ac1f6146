-- The source of the three scripts beside this file.
CREATE TABLE payment (
    branch   integer,
    number   integer,
    amount   numeric(12, 2),
    booked   date,
    memo     text,
    PRIMARY KEY (branch, number)
);
CREATE TABLE person (id integer PRIMARY KEY, given_name text, family_name text, card text);
CREATE TABLE company (id integer PRIMARY KEY, legal_name text, country char(2));

INSERT INTO payment VALUES (7, 1, 120.50, '2025-03-14', 'rent');
INSERT INTO person VALUES (1, 'Ada ', 'Byron', '4000123412349876');
INSERT INTO company VALUES (1, 'Difference Engines', 'gb');
