"""What every reader of tables gives."""

from typing import NamedTuple

import pyarrow as pa

from densigraph.graph_store.files import cells
from densigraph.graph_store.files.options import ReadOptions


class Sheet(NamedTuple):
    """A table as its file has it."""

    table: pa.Table
    delimiter: str | None = None
    """Set where the cells are text that has yet to be given types."""
    named: bool = True
    """False where the names are our own: column1, column2…"""
    notes: tuple[str, ...] = ()
    may_be_padded: bool = False
    """Whether nothing says if spaces around a cell are part of its text."""
    options: ReadOptions = ReadOptions()
    """What the user has said of its numbers and dates."""
    row_names: str | None = None
    """The column that the file itself marks as naming its rows, such as a pandas index."""
    text_columns: frozenset[str] = frozenset()
    """The columns that the file itself marks as text, though they look like numbers."""

    def decimal_mark(self, columns: cells.Columns) -> str:
        return self.options.decimal or cells.decimal_mark(columns, self.delimiter or ",")

    def typed(self, columns: cells.Columns) -> dict[str, cells.Column]:
        """These columns of its text, each with its type."""
        rest = {name: column for name, column in columns.items() if name not in self.text_columns}
        typed = cells.typed_columns(rest, self.decimal_mark(columns), self.options.day_first)
        return {**columns, **typed}
