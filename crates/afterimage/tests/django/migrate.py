"""Applies the migrations of Django apps one at a time, and writes to every table after each.

Usage: migrate.py [--setting NAME=JSON]... [--write SEED] DATABASE_URL APP...

The URL is `postgres://`, `mysql://` or `sqlite:PATH`, and names an empty database. Each APP is an
entry of INSTALLED_APPS. Once a migration and its rows are committed, the migration's name is
printed, and the next waits for a line on standard input. At the end of the input, none waits.

With --write, the database has been migrated already. Each round of writes goes through the
application's own models, and then prints a line and waits for one. It ends with the input.
"""

import argparse
import json
import random
import sys
import uuid
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import unquote, urlsplit

import django
from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState

WORDS = ["plain", "Zoë", "山", "🚲", "it's", '"quoted"', "back\\slash", "<a&b>", "007"]
EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


def database_settings(url):
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        # These are the settings that docs/sqlite.md asks of an application.
        options = {
            "init_command": "PRAGMA journal_mode = WAL",
            "timeout": 30,
            "transaction_mode": "IMMEDIATE",
        }
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": parts.path, "OPTIONS": options}
    if parts.scheme == "mysql":
        import pymysql

        pymysql.install_as_MySQLdb()
    return {
        "ENGINE": "django.db.backends."
        + {"mysql": "mysql", "postgres": "postgresql"}[parts.scheme],
        "NAME": parts.path.removeprefix("/"),
        "USER": unquote(parts.username or ""),
        "PASSWORD": unquote(parts.password or ""),
        "HOST": parts.hostname,
        "PORT": parts.port,
    }


def text(field, rng):
    """Random digits keep it unique. Some texts fill their column, and so need it to be widened."""
    limit = min(field.max_length or 300, 300)
    start = f"{rng.getrandbits(40):x} {rng.choice(WORDS)}"
    return (start.ljust(limit, "x") if rng.random() < 0.3 else start)[:limit]


def value(field, rng):
    if field.null and rng.random() < 0.25:
        return None
    if field.choices:
        return rng.choice(field.flatchoices)[0]
    fraction = rng.choice([0, 500_000, rng.randrange(10**6)])
    span = timedelta(seconds=rng.randrange(10**8), microseconds=fraction)
    match field.get_internal_type():
        case "CharField" | "TextField" | "SlugField" | "FileField" | "FilePathField":
            return text(field, rng)
        case "BooleanField":
            return rng.random() < 0.5
        case "SmallIntegerField" | "PositiveSmallIntegerField":
            return rng.getrandbits(15)
        case "IntegerField" | "PositiveIntegerField":
            return rng.getrandbits(31)
        case "BigIntegerField" | "PositiveBigIntegerField":
            return rng.getrandbits(63)
        case "FloatField":
            return rng.uniform(-1000, 1000)
        case "DecimalField":
            limit = 10 ** min(field.max_digits, 15)
            return Decimal(rng.randrange(1 - limit, limit)).scaleb(-field.decimal_places)
        case "DateTimeField":
            return EARLIEST + span
        case "DateField":
            return (EARLIEST + span).date()
        case "TimeField":
            return (EARLIEST + span).time()
        case "DurationField":
            return span
        case "UUIDField":
            return uuid.UUID(int=rng.getrandbits(128), version=4)
        case "GenericIPAddressField":
            return f"192.0.2.{rng.randrange(256)}"
        case "BinaryField":
            return rng.randbytes(16)
        case "JSONField":
            return [f"https://example.com/{rng.randrange(1000)}" for _ in range(rng.randrange(3))]
        case _:
            return field.get_default()


def writable_fields(model):
    """Leaves out the fields that Django or the database fills."""
    return [
        field
        for field in model._meta.concrete_fields
        if not (field.generated or field.get_internal_type().endswith("AutoField"))
        and not (field.is_relation and field.remote_field.parent_link)
    ]


def parents_first(models):
    """Puts each model after those that it refers to, as far as cycles allow."""
    ordered, waiting = [], list(models)

    def rank(model):
        tables = {other._meta.db_table for other in waiting if other is not model}
        relations = [field for field in writable_fields(model) if field.is_relation]
        unmet = [field for field in relations if field.related_model._meta.db_table in tables]
        return sum(not field.null for field in unmet), len(unmet)

    while waiting:
        ordered.append(min(waiting, key=rank))
        waiting.remove(ordered[-1])
    return ordered


class Writer:
    """Adds two sets of rows each time, each with one row for every table.

    A row refers only to rows of its own set, which satisfies unique foreign keys. The first set is
    never written again, so a copy gets a later column's default in those rows only by following the
    migration. The rows of the second set may later be updated or deleted.
    """

    def __init__(self, seed=0):
        self.rng = random.Random(seed)
        self.changeable_keys = defaultdict(list)

    @transaction.atomic
    def write(self, apps):
        models = parents_first(
            model
            for model in apps.get_models(include_auto_created=True)
            if model._meta.can_migrate(connection)
        )
        for model in models:
            self.change_a_row(model)
        self.insert_set(models)
        for table, row in self.insert_set(models).items():
            self.changeable_keys[table].append(row.pk)

    def insert_set(self, models):
        rows = {}
        for model in models:
            values = {}
            for field in writable_fields(model):
                if not field.is_relation:
                    values[field.attname] = value(field, self.rng)
                elif parent := rows.get(field.related_model._meta.db_table):
                    values[field.attname] = getattr(parent, field.target_field.attname)
            # A table may have a constraint that random values do not meet.
            with suppress(IntegrityError), transaction.atomic():
                rows[model._meta.db_table] = model._base_manager.create(**values)
        return rows

    def change_a_row(self, model):
        keys = self.changeable_keys[model._meta.db_table]
        if not keys:
            return
        key = self.rng.choice(keys)
        row = model._base_manager.filter(pk=key)
        fields = [it for it in writable_fields(model) if not (it.is_relation or it.primary_key)]
        with suppress(IntegrityError), transaction.atomic():
            if self.rng.random() < 0.15:
                keys.remove(key)
                row.delete()
            elif fields:
                field = self.rng.choice(fields)
                row.update(**{field.attname: value(field, self.rng)})


def migrate():
    executor, writer = MigrationExecutor(connection), Writer()
    executor.recorder.ensure_schema()
    state = ProjectState(real_apps=executor.loader.unmigrated_apps)
    for migration, _ in executor.migration_plan(executor.loader.graph.leaf_nodes()):
        state = executor.apply_migration(state, migration)
        # Django puts off rebuilding related models, whose relations are stale until it does.
        state.clear_delayed_apps_cache()
        writer.write(state.apps)
        print(migration, flush=True)
        sys.stdin.readline()


def write(seed):
    state, writer = MigrationExecutor(connection).loader.project_state(), Writer(seed)
    while True:
        writer.write(state.apps)
        read_back(state.apps)
        print("written", flush=True)
        if not sys.stdin.readline():
            return


def read_back(apps):
    """Each value must come back as the type that the application expects."""
    kinds = {"BooleanField": bool, "JSONField": list, "DateTimeField": datetime}
    for model in apps.get_models():
        for row in model._base_manager.all()[:5]:
            for field in model._meta.concrete_fields:
                found, kind = getattr(row, field.attname), kinds.get(field.get_internal_type())
                assert found is None or kind is None or isinstance(found, kind), (field, found)
                assert not isinstance(found, datetime) or found.tzinfo, (field, found)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--setting", action="append", default=[], metavar="NAME=JSON")
    parser.add_argument("--write", type=int, metavar="SEED")
    parser.add_argument("database_url")
    parser.add_argument("apps", nargs="+")
    arguments = parser.parse_args()
    chosen = {
        "DATABASES": {"default": database_settings(arguments.database_url)},
        "INSTALLED_APPS": arguments.apps,
        # The default hasher would take most of the run's time.
        "PASSWORD_HASHERS": ["django.contrib.auth.hashers.MD5PasswordHasher"],
        "SECRET_KEY": "for tests only",
        "TIME_ZONE": "UTC",
    }
    for setting in arguments.setting:
        name, _, written = setting.partition("=")
        chosen[name] = json.loads(written)
    settings.configure(**chosen)
    django.setup()
    if arguments.write is None:
        migrate()
    else:
        write(arguments.write)


if __name__ == "__main__":
    main()
