"""What `preview` returns."""

from typing import Any


class Picture(dict[str, Any]):
    """A report, which a notebook shows as its picture.

    `png` has the picture's bytes, unless it was written to a URL.
    """

    png: bytes | None = None

    def _repr_png_(self) -> bytes | None:
        return self.png
