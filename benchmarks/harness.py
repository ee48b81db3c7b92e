"""Times one cell: our code and each peer, on the same data, each in a process of its own."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.allocator import give_back

THREADS = len(os.sched_getaffinity(0))
NO_TARGET = 0.0
_REPEAT_FOR_S = 0.3
_THRICE_FOR_S = 2.0

Step = Callable[[Any], Any]


@dataclass(frozen=True)
class Cell:
    """One comparison. Its ratio is the fastest peer's time over ours: higher is better."""

    group: str
    name: str
    target: float
    """The least ratio that meets the target: 0.25 for 'within 4x'."""
    data: Callable[[], Any]
    """Makes the input, untimed."""
    ours: Callable[[Any], Any]
    peers: Mapping[str, Callable[[Any], Any]]
    agree: Callable[[Any, Any, Mapping[str, Any]], bool | None] | None = None
    """Judges our answer from the data, it, and the answers of the peers that finished."""
    quick: bool = False
    """Part of the quick form too."""
    before: Callable[[Any], object] | None = None
    """Runs before each run, untimed."""
    allowed_s: float | None = None
    """Stands for the peers' time where the target is in seconds."""
    in_process: bool = True
    """False where a server or a command does the work, whose memory is not seen from here."""
    rehearsal: Callable[[Any], Any] | None = None
    """Cuts the data down for one untimed run of each side, where that run compiles code."""


class Measured(NamedTuple):
    """What a step returns if it times itself, as it must to give a percentile."""

    seconds: float


class Timing(NamedTuple):
    seconds: float
    peak_bytes: int
    """Above what the process held before the first run."""
    answer: Any


class Outcome(NamedTuple):
    group: str
    name: str
    seconds: float
    peak_mb: float | None
    peer: str
    peer_seconds: float
    peer_finished: bool
    """If not, its time and the ratio are lower bounds."""
    target: float
    agrees: bool | None

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def missed(self) -> bool:
        return self.ratio < self.target


@cache
def workers() -> Workers:
    """All cores, for use inside a timed function alone: threads do not survive a fork.

    As in the service, BLAS then takes one.
    """
    threadpool_limits(1, "blas")
    return Workers(ThreadPoolExecutor(THREADS), THREADS)


def public_data() -> Path | None:
    """The folder of public data sets, without which their cells are left out."""
    folder = os.environ.get("DENSIGRAPH_TEST_DATA")
    return Path(folder) if folder else None


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _repeat(
    function: Step, prepare: Step | None, rehearsal: Step | None, data: Any, pipe: Any
) -> None:
    if rehearsal:
        function(rehearsal(data))
        pipe.send(None)
    before, times, reported, peak = _peak_bytes(), [], [], 0
    while len(times) < 200 and sum(times) < (_REPEAT_FOR_S if len(times) >= 3 else _THRICE_FOR_S):
        if prepare:
            prepare(data)
        answer, start = None, time.perf_counter()
        answer = function(data)
        times.append(time.perf_counter() - start)
        reported.append(answer.seconds if isinstance(answer, Measured) else times[-1])
        peak = peak or _peak_bytes()
        pipe.send(None)
    pipe.send(Timing(min(reported), peak - before, answer))


def measure(
    function: Step,
    data: Any,
    patience_s: float,
    prepare: Step | None = None,
    rehearsal: Step | None = None,
) -> Timing | None:
    """The best of three runs, fewer past 2 s, more under 0.3 s. None if one outlasts patience."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_repeat, args=(function, prepare, rehearsal, data, theirs))
    give_back()  # or memory that an earlier cell freed would hide this one's peak
    process.start()
    theirs.close()
    try:
        if rehearsal:
            ours.recv()
        while ours.poll(patience_s + 1):
            if timing := ours.recv():
                return timing
        return None
    finally:
        process.kill()
        process.join()


def run(cell: Cell, patience_s: float) -> Outcome:
    """Time a cell. A peer is stopped after `patience_s`, or once another has beaten it."""
    data = cell.data()
    ours = measure(cell.ours, data, 3600, cell.before, cell.rehearsal)
    assert ours
    patience_s = max(patience_s, 2 * cell.target * ours.seconds)
    finished: dict[str, Timing] = {}
    if cell.allowed_s:
        finished["the time allowed"] = Timing(cell.allowed_s, 0, None)
    for name, function in cell.peers.items():
        if timing := measure(function, data, patience_s, cell.before, cell.rehearsal):
            finished[name], patience_s = timing, min(patience_s, timing.seconds)
    peer = min(finished, key=lambda name: finished[name].seconds, default=" / ".join(cell.peers))
    answers = {name: timing.answer for name, timing in finished.items()}
    return Outcome(
        cell.group,
        cell.name,
        ours.seconds,
        ours.peak_bytes / 1e6 if cell.in_process else None,
        peer,
        finished[peer].seconds if finished else patience_s,
        bool(finished),
        cell.target,
        cell.agree(data, ours.answer, answers) if cell.agree else None,
    )
