"""What `densigraph cluster` says about a finished run."""

from typing import Any

import numpy as np
import orjson

from densigraph.app.cli.distance import as_options, in_options
from densigraph.app.cli.options import fields_of
from densigraph.app.cli.terminal import say
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.hdbscan import HDBSCAN
from densigraph.app.schema.naming import kebab


def summarise(
    procedure: Procedure[Any], config: dict[str, Any], answer: modes.Answer, as_json: bool
) -> None:
    """Print the stats and notices: as lines on standard error, or as JSON on standard output."""
    stats = dict(answer.stats)
    chosen = stats.pop("config") if procedure.name == "auto" else None
    if chosen:
        fields = fields_of(HDBSCAN.config)
        needed = {key: value for key, value in chosen.items() if value != fields[key].default}
        say(f"Chose -p hdbscan {as_options(needed)}".rstrip())
    if as_json:
        notices = [notice.model_dump() for notice in answer.notices]
        print(orjson.dumps(stats | {"notices": notices, "config": chosen or config}).decode())
        return
    say(f"\n{procedure.name}")
    stats.pop("groups", None)  # too long for a line, and --json has it
    lines = {kebab(key).replace("-", " "): value for key, value in stats.items()}
    if changes := stats.get("changes"):
        counts = (f"{count:,} {change}" for change, count in changes.items() if count)
        lines["changes"] = ", ".join(counts) or None
    if answer.table and procedure.writable and "cluster" in answer.table.column_names:
        clusters = answer.table["cluster"].to_numpy()
        sizes = -np.sort(-np.unique(clusters[clusters >= 0], return_counts=True)[1])
        if len(sizes) and "limit" not in config:
            lines["cluster sizes"] = " ".join(map(str, sizes[:10])) + " …" * (len(sizes) > 10)
    width = max(map(len, lines))
    for name, value in lines.items():
        if value is not None:
            say(f"  {name:{width}}  {_shown(value)}")
    for notice in answer.notices:
        say(f"\nNotice: {in_options(notice.message, fields_of(procedure.config))}")
    say("")


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if type(value) is int else str(value)[:200]
