"""Seeded point sets. `DENSIGRAPH_BENCHMARK_SEED` gives fresh ones of the same shapes."""

import os

import numpy as np

from densigraph.algorithms.arrays import Floats


def generator(stream: int = 0) -> np.random.Generator:
    return np.random.default_rng([stream, int(os.environ.get("DENSIGRAPH_BENCHMARK_SEED", "0"))])


def blobs(size: int, dimensions: int) -> Floats:
    """Thirty Gaussians with centres in 0..100 and spreads of 0.5 to 3, and 10% uniform noise."""
    rng = generator()
    centres, spreads = rng.uniform(0, 100, (30, dimensions)), rng.uniform(0.5, 3, (30, 1))
    blob = rng.integers(0, 30, size)
    points = centres[blob] + spreads[blob] * rng.normal(size=(size, dimensions))
    noise = rng.random(size) < 0.1
    points[noise] = rng.uniform(0, 100, (noise.sum(), dimensions))
    return points


def gaussian(size: int, dimensions: int) -> Floats:
    return generator().normal(size=(size, dimensions))


def uniform(size: int, dimensions: int) -> Floats:
    return generator().random((size, dimensions))


def lattice(size: int, dimensions: int) -> Floats:
    side = int(np.ceil(size ** (1 / dimensions)))
    cells = np.unravel_index(generator().permutation(size), (side,) * dimensions)
    return np.column_stack(cells).astype(float)


def duplicates(size: int, dimensions: int) -> Floats:
    """A fiftieth as many places as points, some of them far more popular than others."""
    places = blobs(size // 50, dimensions)
    return places[(len(places) * generator().random(size) ** 3).astype(int)]


def heavy_tails(size: int, dimensions: int) -> Floats:
    return generator().standard_cauchy((size, dimensions))


def strands(size: int, dimensions: int) -> Floats:
    """Forty curved strands of uneven width and density, over 15% of heavy-tailed background."""
    rng = generator()
    strand = (40 * rng.random(size) ** 2).astype(int)
    along = rng.beta(rng.uniform(0.7, 3, 40)[strand], rng.uniform(0.7, 3, 40)[strand])
    points = rng.uniform(0, 100, (40, dimensions))[strand]
    for wave in (1, 2, 3):
        height = rng.normal(0, 12 / wave, (40, dimensions))[strand]
        phase = rng.uniform(0, 2 * np.pi, (40, dimensions))[strand]
        points += height * np.sin(wave * np.pi * along[:, None] + phase)
    points += rng.lognormal(-1.5, 0.8, (40, 1))[strand] * rng.normal(size=(size, dimensions))
    background = rng.random(size) < 0.15
    points[background] = 50 + 20 * rng.standard_t(2, (background.sum(), dimensions))
    return points


def towns(size: int, dimensions: int) -> Floats:
    """Like GPS fixes: 2,000 towns of Zipf's sizes, roads between some, and five decimal places."""
    rng = generator()
    centres, shares = rng.uniform(0, 10, (2000, dimensions)), 1 / np.arange(1, 2001)
    town = rng.choice(2000, size, p=shares / shares.sum())
    points = centres[town] + 0.1 * shares[town, None] ** 0.4 * rng.laplace(size=(size, dimensions))
    on_road = np.flatnonzero(rng.random(size) < 0.25)
    start, end = centres[town[on_road]], centres[(town[on_road] + 1) % 2000]
    points[on_road] = start + rng.random((len(on_road), 1)) * (end - start)
    return (points + rng.normal(0, 1e-3, points.shape)).round(5)


def embeddings(size: int, dimensions: int) -> Floats:
    """Unit vectors: 200 overlapping topics of uneven size, with a slowly falling spectrum."""
    rng = generator()
    topics = rng.normal(size=(200, dimensions))[(200 * rng.random(size) ** 2).astype(int)]
    points = topics + rng.uniform(0.7, 2, (size, 1)) * rng.normal(size=(size, dimensions))
    points = (points + 0.5) / np.sqrt(1 + np.arange(dimensions) / 20)
    points = points @ np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
    return points / np.linalg.norm(points, axis=1, keepdims=True)
