CREATE TYPE mood AS ENUM ('calm', 'it''s, "odd"', '');
CREATE TYPE pair AS (n int, t text);
CREATE DOMAIN price AS numeric(12, 4) CHECK (VALUE <> 13);
CREATE DOMAIN fare AS price;
CREATE DOMAIN counts AS int[];
CREATE TABLE loaded (
    id int PRIMARY KEY,
    a_bool bool, a_int2 int2, a_int4 int4, a_int8 int8, a_real real, a_double float8,
    a_numeric numeric, a_scaled numeric(38, 10), a_whole numeric(18), a_money money,
    a_text text, a_varchar varchar(5), a_unbounded varchar, a_char char(4), a_bpchar bpchar,
    a_letter "char", a_name name, a_bytea bytea,
    a_date date, a_time time, a_time0 time(0), a_timetz timetz, a_stamp timestamp,
    a_stamp3 timestamp(3), a_stamptz timestamptz, a_interval interval, a_months interval year to month,
    a_uuid uuid, a_json json, a_jsonb jsonb, a_jsonpath jsonpath, a_xml xml,
    a_bit bit(3), a_varbit varbit, a_inet inet, a_cidr cidr, a_mac macaddr, a_mac8 macaddr8,
    a_point point, a_line line, a_lseg lseg, a_box box, a_path path, a_polygon polygon, a_circle circle,
    a_tsvector tsvector, a_tsquery tsquery, a_oid oid, a_xid xid, a_xid8 xid8, a_cid cid, a_tid tid,
    a_lsn pg_lsn, a_snapshot pg_snapshot, a_regtype regtype, a_int2vector int2vector,
    a_int4range int4range, a_int8range int8range, a_numrange numrange, a_daterange daterange,
    a_tsrange tsrange, a_tstzrange tstzrange, a_multirange int4multirange,
    a_ints int[], a_texts text[], a_varchars varchar(3)[], a_blobs bytea[], a_boxes box[],
    a_stamps timestamptz[], a_jsonbs jsonb[],
    a_mood mood, a_moods mood[], a_pair pair, a_fare fare, a_fares fare[], a_counts counts
);
INSERT INTO loaded VALUES (
    1,
    false, -32768, -2147483648, -9223372036854775808, '-3.4028235e38', '-1.7976931348623157e308',
    ('-' || repeat('9', 300) || '.' || repeat('1', 300))::numeric,
    -9999999999999999999999999999.9999999999, -999999999999999999, '-92233720368547758.08',
    '', '', '', '', '',
    '', '', '',
    '4713-01-01 BC', '00:00', '00:00', '00:00+15:59', '4713-01-01 BC',
    '0001-01-01', '4713-01-01 00:00+00 BC', '-178000000 years', '-1-2',
    '00000000-0000-0000-0000-000000000000', ' {"a" : 1,  "a":1e400} ', '[]', '$', '',
    '000', '', '0.0.0.0/0', '::/0', '00:00:00:00:00:00', '00:00:00:00:00:00:00:00',
    '(NaN,-0)', '{1,-1,0}', '[(0,0),(1,1)]', '(1,1),(0,0)', '[(0,0),(1,1)]', '((0,0),(1,1),(1,0))', '<(0,0),0>',
    '', 'a', 0, '3', '3', '0', '(0,0)',
    '0/0', '10:20:10,14', 'int4', '',
    'empty', '(,)', '(,0.000]', '[-infinity,infinity]',
    'empty', '(,)', '{}',
    '{}', '{}', '{}', '{}', '{}',
    '{}', '{}',
    '', '{}', '(,)', -99999999.9999, '{}', '{}'
), (
    2,
    true, 32767, 2147483647, 9223372036854775807, '1e-45', '-0',
    '1.500', 9999999999999999999999999999.9999999999, 999999999999999999, '92233720368547758.07',
    E'a\r\nb\tc\007\b\f\013<&>"]]>\\ \\N 🚲 \uFFFE ', '🚲é山  ', E'\\.', 'a', 'b  ',
    'z', repeat('n', 63), '\x00ff5c0a',
    '5874897-12-31', '23:59:59.999999', '24:00', '24:00-15:59', '294276-12-31 23:59:59.999999',
    '9999-12-31 23:59:59.12', '294276-12-31 23:59:59.999999+00', '1 mon -2 days 03:04:05.000006', '100-11',
    'ffffffff-ffff-ffff-ffff-ffffffffffff', '"\u0000"', '{"k": [1.10, "\n"]}', '$.a[*] ? (@ > 1)', 'a<b c="d">&amp;</b>',
    '101', '1010101010101', '::ffff:1.2.3.4/100', '10.0.0.0/8', 'ff:ff:ff:ff:ff:ff', '08:00:2b:01:02:03:04:05',
    '(0.1,1e300)', '{0.1,0.2,0.3}', '[(0.1,0),(1,1e-9)]', '(2.5,2),(-1,0)', '((0,0),(1,1))', '((0.1,0))', '<(1,2),3.5>',
    $$'it''s':1A b:2$$, 'a:* & !(b <-> c)', 4294967295, '4294967295', '18446744073709551615', '4294967295', '(4294967295,65535)',
    'FFFFFFFF/FFFFFFFF', '1:1:', 'text[]', '1 2',
    '[1,5)', '[1,9223372036854775807)', '[1.10,2.200)', '[2024-02-29,)',
    '[2024-02-29 01:02:03.4,infinity)', '[2024-02-29 01:02+05:30,)', '{[1,2),[5,)}',
    '[-1:0][2:3]={{1,NULL},{3,4}}', ARRAY['NULL', NULL, '', E'a,"b"\\{}\n'], '{abc}', ARRAY['\x00ff'::bytea], '{(1,1),(0,0);(2,2),(1,1)}',
    '{infinity,"2024-02-29 01:02+05:30"}', ARRAY['null'::jsonb, NULL],
    'it''s, "odd"', ARRAY['calm', '', 'it''s, "odd"']::mood[], ROW(1, 'a "b", c'), 0.5, '{1.5,NULL}', '{{1},{2}}'
);
INSERT INTO loaded (id) VALUES (3);
