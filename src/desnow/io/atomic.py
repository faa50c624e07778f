"""Output that appears whole or not at all."""

import filecmp
import os
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from desnow.errors import DesnowError, concerning
from desnow.io.locking import locked

_PARTIAL = ".desnow-partial-"
_LOCK = "lock"
_LOCK_TIMEOUT = 2.0  # Seconds: enough for another run to write a scan, though not a recording.


@contextmanager
def atomic(target: Path, *, overwrite: bool = True, folder: bool = False) -> Iterator[Path]:
    """Give a temporary path beside `target`, and move it into place if the block succeeds.

    Without `overwrite`, a target that exists is an error unless it holds the same bytes.
    """
    partial = target.with_name(_prefix(target) + secrets.token_hex(6))
    try:
        if target.exists() and not (target.is_dir() if folder else target.is_file()):
            kind = "folder" if folder else "regular file"
            raise DesnowError(f"{target}: exists and is not a {kind}; choose another output")
        _make_folder_for(target)
        with locked(target.with_name(_prefix(target) + _LOCK), _LOCK_TIMEOUT) as held:
            if not held:
                raise DesnowError(
                    f"{target}: another run is writing it; let that end, or choose another output"
                )
            try:
                yield partial
                (_put_folder if folder else _put_file)(partial, target, overwrite)
            finally:
                _remove(partial)
    except OSError as error:
        raise DesnowError(f"{target}: cannot be written: {error.strerror or error}") from error


def _make_folder_for(target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        blocking = next(path for path in target.parents if os.path.lexists(path))
        raise DesnowError(f"{target}: {blocking} is not a folder; choose another output") from error


def check_same(partial: Path, target: Path) -> None:
    """Refuse a target that exists with other bytes."""
    if target.exists() and not filecmp.cmp(partial, target, shallow=False):
        raise already_exists(target)


def _put_file(partial: Path, target: Path, overwrite: bool) -> None:
    if target.exists():
        if not overwrite:
            check_same(partial, target)
            return
        shutil.copymode(target, partial)
    partial.replace(target)


def _put_folder(partial: Path, target: Path, overwrite: bool) -> None:
    names = sorted(path.name for path in partial.iterdir())
    present = sorted(path.name for path in target.glob("*"))
    if present and not overwrite:
        if present != names or filecmp.cmpfiles(partial, target, names, shallow=False)[0] != names:
            raise already_exists(target)
        return
    if others := sorted(set(present) - set(names)):
        raise DesnowError(
            f"{target}: replacing it would delete its {others[0]}; choose another output"
        )
    old = partial.with_name(partial.name + "-old")
    if target.exists():
        target.rename(old)
    partial.rename(target)
    _remove(old)


def _prefix(target: Path) -> str:
    return f"{_PARTIAL}{zlib.crc32(os.fsencode(target.name)):08x}-"


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def remove_partials(targets: Iterable[Path]) -> None:
    """Remove what killed runs left beside these outputs, or in them. A live run's is spared."""
    wanted = set(targets)
    prefixes = {(target.parent, _prefix(target)) for target in wanted}
    for folder in {parent for parent, _ in prefixes} | {each for each in wanted if each.is_dir()}:
        for path in folder.glob(_PARTIAL + "*"):
            prefix = path.name[: len(_PARTIAL) + 9]
            if folder in wanted or (folder, prefix) in prefixes:
                lock = folder / (prefix + _LOCK)
                with suppress(OSError), locked(lock, 0) as held:
                    if held and path != lock:
                        _remove(path)


def check_writable(target: Path, *, overwrite: bool) -> None:
    """Fail now, and not after the long work whose result goes there."""
    if target.exists() and not (overwrite and target.is_file()):
        raise already_exists(target)
    with concerning(target):
        _make_folder_for(target)
        tempfile.TemporaryFile(dir=target.parent).close()


def already_exists(target: Path) -> DesnowError:
    return DesnowError(f"{target}: already exists; pass `overwrite=True` to replace it")


def check_apart(sources: Iterable[Path], targets: Iterable[Path]) -> None:
    """Refuse outputs that are an input or each other, under whatever name or link."""
    inputs = {_identity(source) for source in sources}
    outputs = set()
    for target in targets:
        identity = _identity(target)
        if identity in inputs:
            raise DesnowError(f"{target}: the output is the input; choose another output")
        if identity in outputs:
            raise DesnowError(f"{target}: two results would be written here; give each its own")
        outputs.add(identity)


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
