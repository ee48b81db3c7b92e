"""What a user may say about a file, where the file does not say it itself."""

import string
from typing import Literal

from pydantic import ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from densigraph.graph_store.documented import Documented

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(Documented):
    """How to read a file. Each option settles something that is otherwise worked out."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
    )

    id_column: str | None = None
    """The column of node ids. Empty for fresh ids."""
    from_column: str | None = None
    """The column of the nodes that edges start at."""
    to_column: str | None = None
    """The column of the nodes that edges end at."""
    label: str | None = Field(None, min_length=1)
    """A label for each row that has none."""
    id_prefix: str | None = None
    """Text to put before each id, such as Account:, to keep it apart from those of other kinds."""
    from_label: str | None = Field(None, min_length=1)
    """The label of the nodes that edges start at. Their ids are then like Account:17."""
    to_label: str | None = Field(None, min_length=1)
    """The label of the nodes that edges end at."""
    overwrite: bool = False
    """Let rows replace the values of nodes with other labels, or from another of the files."""
    skip_columns: str | None = None
    """Columns to leave out, separated by commas."""
    geometry_column: str | None = None
    """The column of points, in WKT or WKB, to read as latitude and longitude. Empty for none."""
    links: Literal["ids", "positions"] | None = None
    """What the ends of links are in node-link JSON."""
    delimiter: str | None = None
    """What separates cells: one character, or tab, space, comma or semicolon."""
    quote: str | None = None
    """The character around a cell that holds a delimiter or a line end, or none."""
    escape: str | None = None
    """The character before a quote that is part of a cell, or none if such quotes are doubled."""
    comment: str | None = None
    """The text that starts each line to skip, or none."""
    skip_lines: int | None = Field(None, ge=0)
    """How many lines stand above the table."""
    trim: bool | None = None
    """Whether spaces around a cell are padding, and not part of its text."""
    totals: bool | None = None
    """Whether the last row holds the columns' totals, and is left out."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. Without it, such dates stay text."""
    header: bool | None = None
    """Whether the first row names the columns."""
    columns: str | None = None
    """Names for the columns of a file with no header, separated by commas."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8: cp1252, utf-16, shift_jis…"""
    sheet: str | None = None
    """The sheet of a workbook."""

    @property
    def named_columns(self) -> list[str]:
        """The columns that these options name, which must be in the header."""
        return [name for name in (self.id_column, self.from_column, self.to_column) if name]

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise ValueError("give one ASCII character, or tab, space, comma or semicolon")
        return delimiter

    @field_validator("comment")
    @classmethod
    def _start_or_none(cls, start: str | None) -> str | None:
        return "" if start and start.lower() == "none" else start

    @field_validator("quote", "escape")
    @classmethod
    def _one_mark_or_none(cls, mark: str | None) -> str | None:
        """The word none becomes the empty string, since `None` is an option not given."""
        if mark is None:
            return None
        mark = {"none": "", "backslash": "\\"}.get(mark.lower(), mark)
        if mark and (len(mark) > 1 or mark not in string.punctuation):
            raise ValueError("give one punctuation mark, or none")
        return mark
