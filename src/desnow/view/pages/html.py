"""Pages that hold all that they need. Templates escape whatever they are given."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from desnow.errors import as_options, printable
from desnow.io.atomic import atomic

_ASSETS = Path(__file__).with_name("assets")


class Preface(NamedTuple):
    """What a page says first, for a reader who did not ask for it."""

    text: str
    link: str
    page: str
    """The file that the link opens."""


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "as_options": as_options,
        "base64": encoded,
        "counted": "{:,}".format,
        "share": "{:.2%}".format,
        "figure": lambda value: "–" if value is None else f"{value:.2f}",
    }
    return environment


def encoded(content: bytes) -> Markup:
    return Markup(b64encode(content).decode())


def render(template: str, scripts: Sequence[str] = (), **values: Any) -> bytes:
    """The page's own policy forbids the network, and every script but these, joined in order."""
    script = "\n".join((_ASSETS / name).read_text("utf-8") for name in scripts)
    digest = encoded(hashlib.sha256(script.encode()).digest())
    page = _templates().get_template(template).render(values, script=Markup(script), digest=digest)
    return page.encode()


def write_page(path: Path, page: bytes, *, overwrite: bool = True) -> None:
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_bytes(page)
