"""The neighbour search of `embed` beside faiss's inverted lists: the time and recall of each."""

import time
from functools import partial
from typing import Any

import faiss
import numpy as np
import typer

from benchmarks.embeddings import embeddings
from benchmarks.harness import workers
from benchmarks.shapes import generator
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.neighbours.search import distinct_neighbours

_COUNT = Embedding().neighbours
_CHECKED = 1000


def _ours(vectors: Any) -> Any:
    found = distinct_neighbours(vectors, _COUNT, "cosine", workers())
    return found.first_rows[found.neighbours.rows[found.point_of_row]]


def _theirs(probes: int, vectors: Any) -> Any:
    lists = 2 * int(len(vectors) ** 0.5)
    index = faiss.index_factory(vectors.shape[1], f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 4, 32, 1
    index.train(vectors)
    index.add(vectors)
    index.nprobe = probes
    return index.search(vectors, _COUNT + 1)[1][:, 1:]


def main(size: int = 100_000) -> None:
    """Recall is the share of their true neighbours that the first thousand vectors are given."""
    vectors = embeddings(size, seed=int(generator().integers(2**31)))[0]
    true = faiss.knn(vectors[:_CHECKED], vectors, _COUNT + 1)[1][:, 1:]
    searches = {f"faiss, {probes} probes": partial(_theirs, probes) for probes in (4, 8, 16)}
    for name, search in (searches | {"Densigraph": partial(_ours)}).items():
        search(vectors[:12_000])
        start = time.perf_counter()
        found = search(vectors)
        seconds = time.perf_counter() - start
        recall = np.mean((true[:, :, None] == found[:_CHECKED, None, :]).any(axis=2))
        print(f"{name:18}{seconds:7.2f} s, recall {recall:.3f}")


if __name__ == "__main__":
    typer.run(main)
