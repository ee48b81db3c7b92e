"""Clustering with no tuning on real and generated text embeddings, beside EVoC."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

import densigraph
from benchmarks.harness import Cell, public_data
from benchmarks.shapes import generator

_SIZES = {"20k": 20_000, "100k": 100_000, "1M": 1_000_000}
_SPECTRUM_DECAY = 0.35
_OWN_AXES = 24


def embeddings(
    size: int, dimensions: int = 384, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Unit vectors like those of a sentence encoder, in random order, and the topic of each.

    Topics have Zipf's sizes, gather in themes and spread along axes of their own. The variance
    falls as a power over rotated axes. One vector in ten has the topic -1, and lies between two.
    """
    random = np.random.default_rng(seed)
    rotation = np.linalg.qr(random.normal(size=(dimensions, dimensions)))[0]
    spectrum = (np.arange(dimensions) + 8.0) ** -_SPECTRUM_DECAY
    mixing = (spectrum[:, None] / np.linalg.norm(spectrum) * rotation).astype(np.float32)

    def directions(count: int) -> NDArray[np.float32]:
        return random.standard_normal((count, dimensions), np.float32) @ mixing

    topics = max(2, round(size**0.5 / 2))
    themes = directions(max(2, topics // 8))
    centres = 0.45 * themes[random.integers(len(themes), size=topics)] + 0.5 * directions(topics)
    centres += 0.25 * directions(1)
    shares = 1 / (np.arange(topics) + 3.0)
    topic = random.choice(topics, size, p=shares / shares.sum())
    stray = random.random(size) < 0.1
    vectors = np.empty((size, dimensions), np.float32)
    for number, centre in enumerate(centres):
        rows = np.flatnonzero(topic == number)
        along = random.standard_normal((len(rows), _OWN_AXES), np.float32)
        spread = along @ directions(_OWN_AXES) * (0.6 / _OWN_AXES**0.5)
        drawn = centre + random.uniform(0.8, 1.3) * (spread + 0.45 * directions(len(rows)))
        strays = np.flatnonzero(stray[rows])
        drawn[strays] += centres[random.integers(topics, size=len(strays))] - centre / 2
        drawn[strays] += 0.5 * directions(len(strays))
        vectors[rows] = drawn / np.linalg.norm(drawn, axis=1, keepdims=True)
    return vectors, np.where(stray, -1, topic)


def _ours(vectors: NDArray[np.float32]) -> NDArray[np.int64]:
    return densigraph.AutoHDBSCAN().fit_predict(vectors)


def _evoc(vectors: NDArray[np.float32]) -> NDArray[np.int64]:
    import evoc  # here, since the tests use this module's data without it

    return evoc.EVoC().fit_predict(vectors)


def _vectors(size: int) -> NDArray[np.float32]:
    return embeddings(size, seed=int(generator().integers(2**31)))[0]


def _real_vectors(file: Path) -> NDArray[np.float32]:
    return normalize(np.load(file)["x"].astype(np.float32))


def _first_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors[:12_000]


def cells() -> Iterator[Cell]:
    for file in sorted(folder.glob("embeddings/*.npz")) if (folder := public_data()) else ():
        title, data = f"{file.stem}, real embeddings", partial(_real_vectors, file)
        yield Cell("auto", title, 2, data, _ours, {"EVoC": _evoc}, rehearsal=_first_rows)
    for name, size in _SIZES.items():
        title, data = f"embeddings {name} x 384", partial(_vectors, size)
        yield Cell("auto", title, 2, data, _ours, {"EVoC": _evoc}, rehearsal=_first_rows)
    yield Cell(
        "growth",
        "auto, embeddings 1M x 384",
        1 / 15,
        lambda: (_vectors(1_000_000), _vectors(100_000)),
        lambda both: _ours(both[0]),
        {"a tenth of the input": lambda both: _ours(both[1])},
        rehearsal=lambda both: tuple(map(_first_rows, both)),
    )
