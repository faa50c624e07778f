"""Pages that hold all that they need. Templates escape whatever they are given."""

import hashlib
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from desnow.errors import printable
from desnow.io.atomic import atomic

_ASSETS = Path(__file__).with_name("assets")


@cache
def _templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def encoded(content: bytes) -> Markup:
    return Markup(b64encode(content).decode())


def write_page(path: Path, template: str, *, overwrite: bool, **values: Any) -> None:
    """The page's own policy forbids the network, and every script but the template's."""
    source = (_ASSETS / template).with_suffix(".js")
    script = source.read_text("utf-8") if source.exists() else ""
    digest = encoded(hashlib.sha256(script.encode()).digest())
    page = _templates().get_template(template).render(values, script=Markup(script), digest=digest)
    with atomic(path, overwrite=overwrite) as partial:
        partial.write_bytes(page.encode())
