"""A lock between processes, which the system releases if its holder dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PAUSE = 0.01  # Seconds between tries: about as long as a scan takes to write.


@contextmanager
def locked(path: Path, timeout: float) -> Iterator[bool]:
    """Whether the lock was had within `timeout` seconds. Its file exists only while it is held."""
    if sys.platform == "win32":  # There, no run can remove a file that another has open.
        yield True
        return
    deadline = time.monotonic() + timeout
    while True:
        with path.open("ab", buffering=0) as file:
            if _take(file.fileno(), path):
                try:
                    yield True
                finally:
                    path.unlink(missing_ok=True)
                return
        if time.monotonic() >= deadline:
            yield False
            return
        time.sleep(_PAUSE)


def _take(descriptor: int, path: Path) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # Some network file systems have no locks, and must still be written to.
        return True
    with suppress(FileNotFoundError):  # The last holder may have removed the file that we opened.
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False
