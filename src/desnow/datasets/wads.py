"""The published splits of the Winter Adverse Driving dataSet."""

from desnow.errors import unknown

_HELD_OUT = {
    "thesis": {"val": {28}, "test": {30, 34, 35, 36, 76}},
    "later": {"val": {11, 16}, "test": {12, 13, 17, 22, 23, 26, 30, 35, 76}},
}
_COPY_OF_36 = 37

SPLITS = tuple(f"{paper}-{part}" for paper in _HELD_OUT for part in ("train", "val", "test"))


def in_split(drive: str, split: str) -> bool:
    """Whether a drive belongs to a split. Drive 37 is in none, or it would leak drive 36."""
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    paper, _, part = split.partition("-")
    if not drive.isdecimal() or int(drive) == _COPY_OF_36:
        return False
    parts = [name for name, drives in _HELD_OUT[paper].items() if int(drive) in drives]
    return part in (parts or ["train"])
