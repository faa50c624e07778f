"""Publishing statuses on /diagnostics, and logging their changes."""

import math
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from desnow.errors import as_options, printable
from desnow.io.ros.decoding import header_of, serialise, typestore
from desnow.live.health import Level, Status
from desnow.live.middleware import Middleware

_ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
_PERIOD = 1.0  # Seconds, as ROS's own updater has it. A change is published at once.
_LOG_PERIOD = 10.0  # Seconds before the log repeats itself, for a status that comes and goes.
_NUMBER = re.compile(r"[\d,.]+")


class TopicStatus(NamedTuple):
    topic: str
    frame: str
    status: Status

    @property
    def gist(self) -> str:
        """What a reader would call the same state, whatever its figures."""
        subject, level, message, _ = self.status
        return f"{self.topic} {subject} {level} {_NUMBER.sub('', message)}"


class Diagnostics:
    def __init__(self, ros: Middleware) -> None:
        self._ros, self._types = ros, typestore(ros.encoding).types
        self._publisher = ros.advertise("/diagnostics", _ARRAY)
        self._gists: set[str] = set()
        self._published = -math.inf
        self._logged: dict[str, float] = {}

    def report(self, statuses: Sequence[TopicStatus]) -> None:
        """Call it often. It publishes once a second, and whenever a status has changed."""
        now = time.monotonic()
        changed = [each for each in statuses if each.gist not in self._gists]
        if not changed and now < self._published + _PERIOD:
            return
        self._publisher.publish(serialise(self._message(statuses), self._ros.encoding))
        self._gists, self._published = {each.gist for each in statuses}, now
        self._logged = {gist: at for gist, at in self._logged.items() if now < at + _LOG_PERIOD}
        for each in changed:
            if each.status.level != Level.STALE and each.gist not in self._logged:
                self._logged[each.gist] = now
                text = f"{each.topic}: {_worded(each.status.message)}"
                self._ros.log(text, is_warning=each.status.level != Level.OK)

    def _message(self, statuses: Sequence[TopicStatus]) -> Any:
        def make(kind: str, *fields: Any) -> Any:
            return self._types[kind](*fields)

        entries = [
            make(
                "diagnostic_msgs/msg/DiagnosticStatus",
                status.level,
                f"{self._ros.name.lstrip('/')}: {topic} {status.subject}",
                _worded(status.message),
                printable(frame),
                [make("diagnostic_msgs/msg/KeyValue", *pair) for pair in status.values.items()],
            )
            for topic, frame, status in statuses
        ]
        return make(_ARRAY, header_of("", self._ros.now(), self._ros.encoding), entries)


def _worded(message: str) -> str:
    """A note may quote the names in a message, and speaks of the library's arguments."""
    return printable(as_options(message))
