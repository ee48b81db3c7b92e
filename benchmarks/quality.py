"""Score `AutoHDBSCAN` and its peers against known labels, and print a table."""

import argparse
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import evoc
import fast_hdbscan
import igraph
import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin, roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import labelled
from benchmarks.labelled import Labelled
from densigraph import AutoHDBSCAN

PAGE = Path(__file__).parents[1] / "docs" / "quality.md"
HEADER = (
    "| set | rows | classes | `auto` | peer | best level | clusters | noise | peer's noise |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|--:|"
)
_PEER_SEEDS = range(3)

Labels = NDArray[np.int64]


class Suite(NamedTuple):
    title: str
    sets: Callable[[], Iterator[Labelled]]
    peer: Callable[[Any], list[Labels]]
    """The peer's labels with its default settings, for each seed that it takes."""
    score: Callable[[Labelled, Labels], float]


class Scores(NamedTuple):
    ours: float
    peer: float
    best_level: float
    noise: float
    peer_noise: float


def _evoc(vectors: NDArray[np.float32]) -> list[Labels]:
    return [evoc.EVoC(random_state=seed).fit_predict(vectors) for seed in _PEER_SEEDS]


def _leiden(graph: nx.Graph) -> list[Labels]:
    same, found = igraph.Graph(len(graph), list(graph.edges)), []
    for seed in _PEER_SEEDS:
        random.seed(seed)  # igraph draws from Python's generator
        found.append(np.array(same.community_leiden("modularity").membership))
    return found


def _plscan(points: NDArray[np.float64]) -> list[Labels]:
    return [fast_hdbscan.PLSCAN().fit_predict(np.ascontiguousarray(points))]


def _noise_as_a_group(known: Labelled, labels: Labels) -> float:
    return float(adjusted_rand_score(known.truth, labels))


def _noise_assigned(known: Labelled, labels: Labels) -> float:
    """Each noise row takes the cluster nearest by cosine or by hops. True outliers are left out."""
    clustered, noise, labels = np.flatnonzero(labels >= 0), labels < 0, labels.copy()
    if len(clustered) and noise.any():
        if isinstance(known.data, nx.Graph):
            edges = nx.to_scipy_sparse_array(known.data, format="csr").astype(np.float64)
            paths = csgraph.dijkstra(edges, False, clustered, True, min_only=True)
            nearest = paths[2][noise]
        else:
            nearest = clustered[pairwise_distances_argmin(known.data[noise], known.data[clustered])]
        labels[noise] = labels[nearest]
    return float(adjusted_rand_score(known.truth[known.truth >= 0], labels[known.truth >= 0]))


SUITES = (
    Suite("text embeddings, against EVoC", labelled.text_embeddings, _evoc, _noise_assigned),
    Suite("other vectors, against EVoC", labelled.other_vectors, _evoc, _noise_assigned),
    Suite("real graphs, against Leiden", labelled.real_graphs, _leiden, _noise_assigned),
    Suite("generated graphs, against Leiden", labelled.generated_graphs, _leiden, _noise_assigned),
    Suite("public shapes, against PLSCAN", labelled.public_shapes, _plscan, _noise_as_a_group),
    Suite(
        "generated shapes, against PLSCAN", labelled.generated_shapes, _plscan, _noise_as_a_group
    ),
    Suite("tables, against PLSCAN", labelled.tables, _plscan, _noise_as_a_group),
)


def _scores(suite: Suite, known: Labelled, model: AutoHDBSCAN) -> Scores:
    levels = (model.labels_at(level.min_cluster_size) for level in model.levels_)
    theirs = suite.peer(known.data)
    return Scores(
        ours=suite.score(known, model.labels_),
        peer=float(np.mean([suite.score(known, labels) for labels in theirs])),
        best_level=max(suite.score(known, labels) for labels in levels),
        noise=float(np.mean(model.labels_ < 0)),
        peer_noise=float(np.mean(np.array(theirs) < 0)),
    )


def _row(name: str, scores: Scores, rows: str = "", classes: str = "", clusters: str = "") -> str:
    ours, peer, best_level = (f"{score:.2f}" for score in scores[:3])
    if float(peer) > float(ours):
        peer = f"**{peer}**"
    noise = f"{scores.noise:.0%} | {scores.peer_noise:.0%}"
    return (
        f"| {name} | {rows} | {classes} | {ours} | {peer} | {best_level} | {clusters} | {noise} |"
    )


def _outlier_report(known: Labelled, model: AutoHDBSCAN) -> str:
    is_outlier, is_noise = known.truth < 0, model.labels_ < 0
    fifth = NearestNeighbors(n_neighbors=5).fit(known.data).kneighbors()[0][:, -1]
    rankings = model.outlier_scores_, -model.probabilities_, fifth
    glosh, probability, raw = (roc_auc_score(is_outlier, ranking) for ranking in rankings)
    return (
        f"{known.name}: the area under the ROC curve for true outliers is {glosh:.3f} by glosh, "
        f"{probability:.3f} by probability and {raw:.3f} by the distance to the fifth neighbour. "
        f"Noise holds {is_noise[is_outlier].mean():.0%} of them, "
        f"and {is_noise[~is_outlier].mean():.0%} of the other rows."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 run.py quality", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", metavar="REGEX", help="match 'suite: set'")
    choice.add_argument("--publish", action="store_true", help="update the table in the docs")
    arguments = parser.parse_args()

    lines, reports = [], []

    def add(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    add(HEADER)
    for suite in SUITES:
        outcomes = []
        for known in suite.sets():
            if not re.search(arguments.only, f"{suite.title}: {known.name}"):
                continue
            model = AutoHDBSCAN().fit(known.data)
            outcomes.append(_scores(suite, known, model))
            classes = len(np.unique(known.truth[known.truth >= 0]))
            counts = len(known.truth), classes, model.labels_.max() + 1
            add(_row(known.name, outcomes[-1], *(f"{count:,}" for count in counts)))
            if suite.peer is _evoc and (known.truth < 0).any():
                reports.append(_outlier_report(known, model))
        if outcomes:
            add(_row(f"**Mean of {suite.title}**", Scores(*np.mean(outcomes, axis=0))))
    print("", *reports, sep="\n")
    if arguments.publish:
        old_table = re.compile(re.escape(HEADER) + r"\n(\|.*\n)*")
        PAGE.write_text(old_table.sub(lambda _: "\n".join(lines) + "\n", PAGE.read_text()))


if __name__ == "__main__":
    main()
