"""The consumer that a careful team would write: a file of Unisys messages into SQLite.

Arguments: FEED DATABASE. The tables must exist.
"""

import json
import sqlite3
import sys
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter
from xml.etree import ElementTree

MESSAGES_IN_A_COMMIT = 50

Statement = tuple[str, list[str | None]]


def statement(unit: ElementTree.Element) -> Statement:
    table = unit.findtext("ClassifierName")
    keys = [key.text for key in unit.iterfind("KeysOfTarget/KeyOfTarget")]
    before = json.loads(unit.findtext("MessagePayload/BeforeImage") or "{}")
    after = json.loads(unit.findtext("MessagePayload/AfterImage") or "{}")
    operation = unit.findtext("TargetOperation")
    if operation == "Insert":
        columns = ", ".join(f'"{name}"' for name in after)
        marks = ", ".join("?" * len(after))
        return f'INSERT OR REPLACE INTO "{table}" ({columns}) VALUES ({marks})', [*after.values()]
    where = " AND ".join(f'"{key}" = ?' for key in keys)
    key_values = [before.get(key, after.get(key)) for key in keys]
    if operation == "Delete":
        return f'DELETE FROM "{table}" WHERE {where}', key_values
    assignments = ", ".join(f'"{name}" = ?' for name in after)
    return f'UPDATE "{table}" SET {assignments} WHERE {where}', [*after.values(), *key_values]


def statements(messages: list[bytes]) -> Iterator[Statement]:
    for message in messages:
        yield from map(statement, ElementTree.fromstring(message).iter("MessageUnit"))


def main(feed_path: str, database_path: str) -> None:
    database = sqlite3.connect(database_path)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA cache_size = -16000")
    with open(feed_path, "rb") as feed:
        while messages := list(islice(feed, MESSAGES_IN_A_COMMIT)):
            with database:
                for sql, run in groupby(statements(messages), itemgetter(0)):
                    database.executemany(sql, map(itemgetter(1), run))
    database.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
