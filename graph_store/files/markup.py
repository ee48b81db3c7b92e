"""XML in and out."""

import pyarrow as pa
import pyarrow.compute as pc

from graph_store.errors import InvalidData
from graph_store.files.spelling import replaced

_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    space: f"&#{ord(space)};" for space in "\t\n\r"
}


def escaped(text: pa.Array) -> pa.Array:
    """Text that is safe in an element or an attribute."""
    unfit = text.filter(
        pc.match_substring_regex(text, r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]")
    )
    if len(unfit):
        raise InvalidData(
            f"XML cannot hold the control character in {unfit[0].as_py()[:80]!r}. "
            "Use another format."
        )
    return replaced(text, _ESCAPES)
