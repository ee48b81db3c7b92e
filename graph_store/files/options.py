"""What a user may say about a file, where the file does not say it itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(BaseModel):
    """How to read a file. Each option settles something that is otherwise worked out."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )

    id_column: str | None = None
    """The column of node ids. Empty for fresh ids."""
    from_column: str | None = None
    """The column of the nodes that edges start at."""
    to_column: str | None = None
    """The column of the nodes that edges end at."""
    label: str | None = Field(None, min_length=1)
    """A label for each row that has none."""
    delimiter: str | None = None
    """What separates cells: one character, or tab, space, comma or semicolon."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether the first row names the columns."""
    columns: str | None = None
    """Names for the columns of a file with no header, separated by commas."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8: cp1252, utf-16, shift_jis…"""
    sheet: str | None = None
    """The sheet of a workbook."""

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
            raise ValueError("give one ASCII character, or tab, space, comma or semicolon")
        return delimiter
