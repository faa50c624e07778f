"""Output that appears whole or not at all."""

import filecmp
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from desnow.errors import DesnowError, concerning

_PARTIAL = ".desnow-partial-"


@contextmanager
def atomic(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Give a temporary path beside `target`, and move it into place if the block succeeds.

    Without `overwrite`, a target that exists is an error unless it holds the same bytes.
    """
    with concerning(target):
        if target.exists() and not target.is_file():
            raise DesnowError("exists and is not a regular file; choose another output")
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = partial_path(target)
        try:
            yield partial
            if target.exists():
                if not overwrite and not filecmp.cmp(partial, target, shallow=False):
                    raise already_exists(target)
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def partial_path(target: Path) -> Path:
    """A fresh hidden name in the target's folder, from which a rename is atomic."""
    return target.with_name(_PARTIAL + secrets.token_hex(8))


def already_exists(target: Path) -> DesnowError:
    return DesnowError(f"{target}: already exists; pass --overwrite to replace it")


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
