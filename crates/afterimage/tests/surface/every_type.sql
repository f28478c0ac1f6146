CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE sample (
    id int PRIMARY KEY,
    a_bool bool, a_int2 int2, a_int8 int8, a_real real, a_double float8,
    a_numeric numeric, a_scaled numeric(38, 10), a_whole numeric(18), a_money money,
    a_text text, a_varchar varchar(5), a_char char(4), a_bytea bytea,
    a_date date, a_time time, a_time0 time(0), a_timetz timetz,
    a_stamp timestamp, a_stamp3 timestamp(3), a_stamptz timestamptz, a_interval interval,
    a_uuid uuid, a_json json, a_jsonb jsonb, a_xml xml, a_bit bit(3), a_inet inet, a_point point,
    a_range int4range, a_ints int[], a_texts text[], a_mood mood, "Odd Name" text
);
ALTER TABLE sample REPLICA IDENTITY FULL;
INSERT INTO sample VALUES (
    1,
    true, 32767, 9223372036854775807, 1.5, 0.1,
    1.500, 9999999999999999999999999999.9999999999, 999999999999999999, 12.34,
    E'a\r\nb\tc <&>"'']]> \\ é山🚲', 'é山 ', 'a', '\x00ff5c0a00112233445566ab',
    '2024-02-29', '23:59:59.999999', '08:30:01', '08:30:01.5+05:30',
    '2024-02-29 08:30:01.000006', '2024-02-29 08:30:01.12', '2024-02-29 08:30:01.5+05:30',
    '1 mon -2 days 03:04:05.000006',
    '00112233-4455-6677-8899-aabbccddeeff', ' {"a" : 1.10} ', '{"k": [1.10, null]}',
    '<b c="d">&amp;</b>', '101', '10.0.0.1/8', '(0.5,2)',
    '[1,5)', '{{1,NULL},{3,4}}', ARRAY['NULL', NULL, '', 'a,"b"'], 'calm', 'odd'
), (
    2,
    false, -32768, -9223372036854775808, '-Infinity', 'NaN',
    'NaN', -0.5, -1, -0.01,
    '', '', '', NULL,
    '0001-01-01', '00:00', '00:00', '00:00-15:59',
    '1969-12-31 23:59:59.999999', '9999-12-31 23:59:59.999', '1900-01-01 00:00+00', '0',
    '00000000-0000-0000-0000-000000000000', 'null', '[]',
    '', '000', '::1', '(0,0)',
    'empty', '{}', '{}', 'cross', 'NULL'
);
INSERT INTO sample (id) VALUES (3), (4), (5);
