"""A ROS 2 bag's SQLite file. It is copied table by table, so that every schema version survives."""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from desnow.errors import DesnowError
from desnow.io.ros import bag2_metadata
from desnow.io.ros.recording import Message, Topic, Transform


@dataclass(frozen=True)
class Reader:
    path: Path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # Opened as immutable, nothing is written beside it; but that would ignore a pending log.
        pending = self.path.with_name(self.path.name + "-wal").exists()
        address = f"{self.path.absolute().as_uri()}?{'mode=ro' if pending else 'immutable=1'}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            raise DesnowError(f"SQLite could not go on: {error}") from error

    def topics(self) -> list[Topic]:
        with self._open() as database:
            counts = dict(
                database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")
            )
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
            return [
                Topic(name, kind, encoding, counts.get(key, 0))
                for key, name, kind, encoding in rows
            ]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._open() as database:
            yield from _messages(database, topics)

    def rewrite(self, target: Path, transform: Transform, twins: Mapping[str, str]) -> None:
        with self._open() as source, closing(sqlite3.connect(target)) as copy:
            # A failed copy is thrown away whole, and large pages suit large messages.
            copy.executescript(
                "PRAGMA page_size=65536; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF"
            )
            tables = _copy_all_but_messages(source, copy)
            names = dict(source.execute("SELECT id, name FROM topics"))
            routes = {(name, key): key for key, name in names.items()}
            for key, name in names.items():
                if name in twins:
                    routes[twins[name], key] = _add_twin(copy, key, twins[name])
            if "metadata" in tables:
                for key, text in source.execute("SELECT id, metadata FROM metadata"):
                    described = bag2_metadata.with_twins(text, twins)
                    copy.execute("UPDATE metadata SET metadata = ? WHERE id = ?", (described, key))
            for message in transform(_messages(source, names.values())):
                copy.execute(
                    "INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)",
                    (routes[message.topic, message.envelope], message.time, message.data),
                )
            copy.commit()


def _messages(database: sqlite3.Connection, topics: Collection[str]) -> Iterator[Message]:
    names = {
        key: name for key, name in database.execute("SELECT id, name FROM topics") if name in topics
    }
    query = (
        "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN "
        f"({','.join('?' * len(names))}) ORDER BY id"
    )
    for key, time, data in database.execute(query, list(names)):
        yield Message(names[key], time, data, key)


def _copy_all_but_messages(source: sqlite3.Connection, copy: sqlite3.Connection) -> list[str]:
    """Gives the tables' names."""
    tables = []
    for kind, name, statement in source.execute(
        "SELECT type, name, sql FROM sqlite_master "
        "WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite_%' ORDER BY type DESC"
    ):
        copy.execute(statement)
        if kind == "table" and name != "messages":
            tables.append(name)
            quoted = '"' + name.replace('"', '""') + '"'
            for row in source.execute(f"SELECT * FROM {quoted}"):
                copy.execute(f"INSERT INTO {quoted} VALUES ({','.join('?' * len(row))})", row)
    return tables


def _add_twin(database: sqlite3.Connection, original: int, name: str) -> int:
    found = database.execute("SELECT * FROM topics WHERE id = ?", (original,))
    row = {
        column[0]: value for column, value in zip(found.description, found.fetchone(), strict=True)
    }
    values = list((row | {"id": None, "name": name}).values())
    return (
        database.execute(
            f"INSERT INTO topics VALUES ({','.join('?' * len(row))})", values
        ).lastrowid
        or 0
    )
