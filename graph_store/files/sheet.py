"""What every reader of tables gives."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from densigraph.graph_store.files import cells


class Sheet(NamedTuple):
    """A table as its file has it."""

    table: pa.Table
    delimiter: str | None = None
    """Set where the cells are text that has yet to be given types."""
    named: bool = True
    """False where the names are our own: column1, column2…"""
    notes: tuple[str, ...] = ()
    row_names: str | None = None
    """The column that the file itself marks as naming its rows, such as a pandas index."""
    may_be_padded: bool = False
    """Whether nothing says if spaces around a cell are part of its text."""
    decimal: str | None = None
    day_first: bool | None = None

    def decimal_mark(self, columns: Mapping[str, cells.Column]) -> str:
        return self.decimal or cells.decimal_mark(columns, self.delimiter or ",")

    def typed(self, columns: Mapping[str, cells.Column]) -> dict[str, cells.Column]:
        """These columns of its text, each with its type."""
        return cells.typed_columns(columns, self.decimal_mark(columns), self.day_first)
