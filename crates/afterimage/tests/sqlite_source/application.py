"""An application that knows nothing of replication.

Usage: application.py DATABASE SEED OPERATIONS

It makes its tables if need be, runs random operations, and prints how many changed a row.
"""

import random
import sqlite3
import struct
import sys

SCHEMA = """
CREATE TABLE IF NOT EXISTS item (
    id INTEGER PRIMARY KEY, code TEXT COLLATE NOCASE UNIQUE,
    a INTEGER, b REAL, c NUMERIC, d, e BLOB
);
CREATE TABLE IF NOT EXISTS pair (
    id INT, code TEXT COLLATE NOCASE, a UNIQUE, b REAL, c TEXT, d, e BLOB,
    PRIMARY KEY (code, id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS named (id, code TEXT NOT NULL PRIMARY KEY, a, b DATETIME, c, d, e);
CREATE UNIQUE INDEX IF NOT EXISTS named_half ON named (id / 2) WHERE typeof(d) <> 'text';
CREATE TABLE IF NOT EXISTS heap (id, code, a, b REAL, c TEXT, d INTEGER, e);
CREATE TABLE IF NOT EXISTS account (id INTEGER PRIMARY KEY, balance INTEGER, moves INTEGER);
CREATE TRIGGER IF NOT EXISTS count_moves AFTER UPDATE OF balance ON account BEGIN
    UPDATE account SET moves = moves + 1 WHERE id = new.id;
END;
INSERT OR IGNORE INTO account VALUES (0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0);
"""
TABLES = ["item", "pair", "named", "heap"]
AWKWARD = [
    *(None, 0, 1, -1, 2**63 - 1, -(2**63), 2**53 + 1),
    *(0.0, -0.0, 1.0, 0.1, 0.1 + 0.2, 5e-324, 1.7976931348623157e308, 1e22),
    *(float("inf"), float("-inf")),
    *("", "1", "1.0", "007", "1e3", "Infinity", "NaN", "X'AB'", "'", "''", "'1'"),
    *("a\0b", "é😀", " 5 ", b"", b"\0", b"\xab", b"1"),
]


def value(rng):
    match rng.randrange(6):
        case 0:
            return struct.unpack("d", rng.randbytes(8))[0]
        case 1:
            return rng.randbytes(rng.randrange(40))
        case 2:
            return rng.randrange(-50, 50)
        case _:
            return rng.choice(AWKWARD)


def operation(rng):
    table = rng.choice(TABLES)
    key, other = rng.randrange(-1, 150), rng.randrange(-1, 150)
    code = rng.choice("abAB") + str(rng.randrange(60))
    row = [key, code, *(value(rng) for _ in range(5))]
    into = f"INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?)"
    policy = rng.choice(["ABORT", "FAIL", "IGNORE", "REPLACE", "REPLACE", "REPLACE"])
    update = f"UPDATE OR {policy} {table} SET"
    choices = [
        (f"INSERT OR {policy} {into}", row),
        (f"REPLACE {into}", row),
        (f"INSERT {into} ON CONFLICT DO UPDATE SET d = excluded.d, e = b", row),
        (f"INSERT {into} ON CONFLICT DO NOTHING", row),
        (f"{update} {rng.choice('abcde')} = ? WHERE id = ?", [value(rng), key]),
        (f"{update} id = ? WHERE id = ?", [other, key]),
        (f"{update} code = ? WHERE id = ?", [code, key]),
        (f"{update} id = id + 1 WHERE id BETWEEN ?1 AND ?1 + 3", [key]),
        (f"DELETE FROM {table} WHERE id = ?", [key]),
    ]
    return (f"DELETE FROM {table}", []) if rng.random() < 0.0005 else rng.choice(choices)


def transaction(database, rng, size):
    """Its two halves of a transfer lie at its two ends, so a split shows in the total."""
    transfer = "UPDATE account SET balance = balance + ? WHERE id = ?"
    amount, effective = rng.randrange(1, 1000), 0
    database.execute(f"PRAGMA recursive_triggers = {rng.randrange(2)}")
    database.execute("BEGIN IMMEDIATE")
    database.execute(transfer, [amount, rng.randrange(4)])
    for _ in range(size):
        database.execute("SAVEPOINT step")
        try:
            effective += database.execute(*operation(rng)).rowcount > 0
        except sqlite3.IntegrityError:
            pass
        if rng.random() < 0.05:
            database.execute("ROLLBACK TO step")
        database.execute("RELEASE step")
    database.execute(transfer, [-amount, rng.randrange(4)])
    database.execute("ROLLBACK" if rng.random() < 0.1 else "COMMIT")
    return effective


def main(path, seed, operations):
    database = sqlite3.connect(path, isolation_level=None, timeout=30, cached_statements=512)
    database.executescript("PRAGMA synchronous = OFF;" + SCHEMA)
    rng, left, effective = random.Random(seed), int(operations), 0
    while left > 0:
        size = min(left, rng.randrange(1, 120))
        effective += transaction(database, rng, size)
        left -= size
    print(effective)


if __name__ == "__main__":
    main(*sys.argv[1:])
