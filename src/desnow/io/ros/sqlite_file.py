"""A ROS 2 bag's SQLite file. It is copied table by table, so that every schema version survives."""

import errno
import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from desnow.errors import DesnowError, damaged
from desnow.io.ros import bag2_metadata
from desnow.io.ros.decoding import POINT_CLOUD2, cloud_definition
from desnow.io.ros.recording import Message, NewTopic, Topic, Transform, as_damaged


@dataclass(frozen=True)
class Reader:
    path: Path
    notes = ()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # Opened as immutable, nothing is written beside it; but that would ignore a pending log.
        pending = self.path.with_name(self.path.name + "-wal").exists()
        address = f"{self.path.absolute().as_uri()}?{'mode=ro' if pending else 'immutable=1'}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as database:
                self._check_whole(database)
                yield database
        except sqlite3.Error as error:
            if "malformed" in str(error):  # Python 3.10 gives no error codes.
                raise damaged(error) from error
            raise DesnowError(f"SQLite cannot read it: {error}") from error

    def _check_whole(self, database: sqlite3.Connection) -> None:
        """SQLite notices a missing page, but reads the missing end of one as zeros."""
        (page,) = database.execute("PRAGMA page_size").fetchone()
        (pages,) = database.execute("PRAGMA page_count").fetchone()
        with as_damaged():
            size = self.path.stat().st_size
        if not size:
            raise damaged("it is empty")
        if size % page and size < pages * page:
            raise damaged(f"it has {size:,} of its {pages * page:,} bytes; copy it again")

    def topics(self) -> list[Topic]:
        with self._open() as database:
            counts = dict(
                database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")
            )
            described = _descriptions(database)
            claims = bag2_metadata.claims_of_part(described[-1][1]) if described else {}
            rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
            return [
                Topic(name, kind, encoding, counts.get(key, 0), claims.get(name, 0))
                for key, name, kind, encoding in rows
            ]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        with self._open() as database:
            yield from _messages(database, topics)

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        written: Counter[str] = Counter()
        with self._open() as source, _created(target) as copy:
            # A failed copy is thrown away whole, and large pages suit large messages.
            copy.executescript(
                "PRAGMA page_size=65536; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF"
            )
            _copy_all_but_messages(source, copy)
            names = dict(source.execute("SELECT id, name FROM topics"))
            outputs = {(topic, key): key for key, topic in names.items()}
            for key, topic in names.items():
                for new in added:
                    if new.like == topic:
                        outputs[new.name, key] = _add_topic(copy, key, new)
            for message in transform(_messages(source, names.values())):
                copy.execute(
                    "INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)",
                    (outputs[message.topic, message.envelope], message.time, message.data),
                )
                written[message.topic] += 1
            for key, text in _descriptions(source):
                described = bag2_metadata.of_part(text, added, name, written)
                copy.execute("UPDATE metadata SET metadata = ? WHERE id = ?", (described, key))
            copy.commit()
        return written


@contextmanager
def _created(path: Path) -> Iterator[sqlite3.Connection]:
    """A new database. A failure to write it is an `OSError`, as for any other file."""
    path.touch()
    try:
        with closing(sqlite3.connect(path)) as database:
            yield database
    except sqlite3.OperationalError as error:
        if "disk is full" in str(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        if "disk I/O error" in str(error):
            raise OSError(str(error)) from error
        raise


def _descriptions(database: sqlite3.Connection) -> list[tuple[int, str]]:
    """Newer files hold the bag's description, as it was when they were opened and closed."""
    if not _has_table(database, "metadata"):
        return []
    return database.execute("SELECT id, metadata FROM metadata ORDER BY id").fetchall()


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


def _copy_all_but_messages(source: sqlite3.Connection, copy: sqlite3.Connection) -> None:
    for kind, name, statement in source.execute(
        "SELECT type, name, sql FROM sqlite_master "
        "WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite_%' ORDER BY type DESC"
    ):
        copy.execute(statement)
        if kind == "table" and name != "messages":
            quoted = '"' + name.replace('"', '""') + '"'
            for row in source.execute(f"SELECT * FROM {quoted}"):
                _insert(copy, quoted, row)


def _add_topic(database: sqlite3.Connection, original: int, new: NewTopic) -> int:
    found = database.execute("SELECT * FROM topics WHERE id = ?", (original,))
    columns = [column[0] for column in found.description]
    row = dict(zip(columns, found.fetchone(), strict=True)) | {"id": None, "name": new.name}
    if new.holds_clouds:
        row = bag2_metadata.of_clouds(row)
        _define_clouds(database, row.get("type_description_hash", ""))
    return _insert(database, "topics", list(row.values()))


def _define_clouds(database: sqlite3.Connection, digest: str) -> None:
    """Newer files hold each type's definition."""
    table = "message_definitions"
    if _has_table(database, table):
        query = f"SELECT 1 FROM {table} WHERE topic_type = ?"
        if not database.execute(query, (POINT_CLOUD2,)).fetchone():
            text = cloud_definition("cdr").text
            _insert(database, table, (None, POINT_CLOUD2, "ros2msg", text, digest))


def _has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


def _insert(database: sqlite3.Connection, table: str, row: Sequence[object]) -> int:
    statement = f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})"
    return database.execute(statement, row).lastrowid or 0
