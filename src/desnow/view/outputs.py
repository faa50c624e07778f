"""Where the shown scans go: to a page, to a picture, or to the browser."""

from dataclasses import dataclass
from pathlib import Path

from desnow.errors import DesnowError, unknown
from desnow.io.atomic import check_writable
from desnow.view.pages.html import write_page
from desnow.view.pages.server import show_in_browser
from desnow.view.pages.viewer import viewer_page
from desnow.view.selection import Shown, left_out

_SUFFIXES = (".html", ".png", ".gif")


@dataclass(frozen=True)
class Output:
    """It is checked at once, and not after the scans have been judged."""

    path: Path | None
    colour: str | None
    radius: float | None
    overwrite: bool

    def __post_init__(self) -> None:
        if self.kind not in _SUFFIXES:
            raise DesnowError(f"{self.path}: {unknown('kind of picture', self.kind, _SUFFIXES)}")
        if self.radius is not None and not self.radius > 0:
            raise DesnowError(f"`radius=` must be over 0, not {self.radius}")
        if self.path:
            check_writable(self.path, overwrite=self.overwrite)

    @property
    def kind(self) -> str:
        return self.path.suffix.lower() if self.path else ".html"

    def present(self, shown: Shown, title: str) -> bool:
        """False if no browser took the page."""
        frames, notes, failures = shown
        if self.path and self.kind != ".html":
            from desnow.view.pictures.files import write_picture  # Matplotlib is slow to load.

            write_picture(self.path, frames, self.colour, self.radius, overwrite=self.overwrite)
            return True
        page = viewer_page(title, frames, self.colour, left_out(failures) + notes)
        if not self.path:
            return show_in_browser(page)
        write_page(self.path, page, overwrite=self.overwrite)
        return True
