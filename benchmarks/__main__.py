"""Time Densigraph beside its peers, and print a table. Fails if an answer differs."""

import argparse
import os
import re
import sys
from pathlib import Path

from benchmarks import (
    communities,
    counting,
    embeddings,
    filters,
    graph_files,
    graphs,
    many_cores,
    models,
    points,
    procedures,
    python_client,
    queries,
    report,
    service,
    starting,
)
from benchmarks.harness import Cell, run
from densigraph.algorithms.workers import Workers
from densigraph.app.procedures.warm_up import warm_up

PAGES = Path(__file__).parents[1] / "docs" / "performance"
TOPICS = {
    "points": [points],
    "auto": [embeddings, communities],
    "graphs": [graphs],
    "cores": [many_cores],
    "procedures": [procedures, counting, filters],
    "queries": [queries],
    "service": [service, models, graph_files, python_client],
    "starting": [starting],
}
"""The suites whose cells each page has."""
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",  # or numba would add this processor's own
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}

parser = argparse.ArgumentParser(prog="python3 run.py benchmark", description=__doc__)
parser.add_argument("--full", action="store_true", help="every cell, not only the quick ones")
parser.add_argument("--topic", action="append", choices=TOPICS, help="only this; may be repeated")
choice = parser.add_mutually_exclusive_group()
choice.add_argument("--only", metavar="REGEX", help="the cells whose 'work: cell' matches")
choice.add_argument("--publish", action="store_true", help="run every cell, and update the docs")
parser.add_argument("--patience", type=float, default=90, help="seconds to wait for a peer")
parser.add_argument("--avx2", action="store_true", help="as on a processor with no AVX-512")
arguments = parser.parse_args()
if arguments.avx2 and not AVX2.items() <= os.environ.items():
    os.execve(
        sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]], os.environ | AVX2
    )


def is_wanted(cell: Cell) -> bool:
    if arguments.avx2 and not cell.target:
        return False
    if arguments.only:
        return bool(re.search(arguments.only, f"{cell.group}: {cell.name}"))
    return cell.quick or arguments.full or arguments.publish


warm_up(Workers(), lambda *step: None)
print(report.HEADER, flush=True)
outcomes = []
for topic in arguments.topic or TOPICS:
    first = len(outcomes)
    for suite in TOPICS[topic]:
        for cell in filter(is_wanted, suite.cells()):
            outcomes.append(run(cell, arguments.patience))
            print(report.row(outcomes[-1]), flush=True)
    if arguments.publish:
        report.publish(outcomes[first:], PAGES / f"{topic}.md", arguments.avx2)
    if arguments.publish and topic == "points" and not arguments.avx2:
        report.draw(outcomes[first:], PAGES / "points.svg")
targets = [outcome for outcome in outcomes if outcome.target]
print(f"\n{sum(not outcome.missed for outcome in targets)} of {len(targets)} targets met.")
sys.exit(any(outcome.agrees is False for outcome in outcomes))
