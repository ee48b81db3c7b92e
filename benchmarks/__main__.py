"""Time Densigraph beside its peers, and print a table. Fails if an answer differs."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks import counting, embeddings, graphs, points, procedures, queries, report, service
from benchmarks.harness import run
from densigraph.algorithms.workers import Workers
from densigraph.app.procedures.warm_up import warm_up

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

parser = argparse.ArgumentParser(prog="python3 run.py benchmark", description=__doc__)
parser.add_argument("--full", action="store_true", help="every cell, not only the quick ones")
parser.add_argument("--only", metavar="REGEX", help="the cells whose 'work: cell' matches")
parser.add_argument("--patience", type=float, default=90, help="seconds to wait for a peer")
parser.add_argument("--publish", action="store_true", help="run every cell, and update the docs")
arguments = parser.parse_args()

warm_up(Workers(), lambda *step: None)
print(report.HEADER, flush=True)
outcomes = []
for suite in (points, embeddings, graphs, counting, procedures, queries, service):
    for cell in suite.cells():
        if arguments.only:
            wanted = bool(re.search(arguments.only, f"{cell.group}: {cell.name}"))
        else:
            wanted = cell.quick or arguments.full
        if wanted or arguments.publish:
            outcomes.append(run(cell, arguments.patience))
            print(report.row(outcomes[-1]), flush=True)
if arguments.publish:
    report.publish(outcomes, PAGE)
targets = [outcome for outcome in outcomes if outcome.target]
print(f"\n{sum(not outcome.missed for outcome in targets)} of {len(targets)} targets met.")
sys.exit(any(outcome.agrees is False for outcome in outcomes))
