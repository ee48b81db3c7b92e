"""Folders of Parquet files that only their table format's log can read."""

from pathlib import Path

from densigraph.graph_store.errors import InvalidData

_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
}


def refuse_table_format(folder: Path) -> None:
    """Refuse a folder that is, holds or lies in such a table: its files keep deleted rows."""
    for pattern, name in _LOGS.items():
        above = (log for parent in folder.resolve().parents for log in parent.glob(pattern))
        if log := next(folder.rglob(pattern), None) or next(above, None):
            raise InvalidData(
                f"{folder} has the files of {name} (see {log}), which still hold the rows that "
                "were deleted or updated. Export the table's current rows to plain Parquet."
            )
