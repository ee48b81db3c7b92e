"""Data with known clusters: public sets in `DENSIGRAPH_TEST_DATA`, and generated ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.preprocessing import normalize

from benchmarks.embeddings import embeddings
from benchmarks.harness import public_data
from benchmarks.shapes import generator


class Labelled(NamedTuple):
    name: str
    data: Any
    """An array of points, or a networkx graph whose nodes are 0, 1, 2 and so on."""
    truth: NDArray[np.int64]
    """-1 is an outlier."""


def text_embeddings() -> Iterator[Labelled]:
    for name, stored in _stored("embeddings"):
        yield Labelled(name, normalize(stored["x"].astype(np.float32)), stored["y"])


def other_vectors() -> Iterator[Labelled]:
    yield Labelled("topics of Zipf's sizes", *embeddings(10_000, seed=_seed()))
    if folder := public_data():
        pixels, digit = _labelled_table(folder / "points" / "optdigits.csv.gz")
        yield Labelled("optdigits", normalize(pixels.astype(np.float32)), digit)


def real_graphs() -> Iterator[Labelled]:
    for name, stored in _stored("communities"):
        yield _graph(name, stored["edges"].tolist(), dict(enumerate(stored["y"])))
    karate = nx.karate_club_graph()
    yield _graph("karate", karate.edges, dict(karate.nodes(data="club")))
    if not (folder := public_data()):
        return
    for name in ("football", "polbooks"):
        text = (folder / "graphs" / f"{name}.gml").read_text()
        graph = nx.parse_gml(text.replace("[", "[ multigraph 1", 1), label="id")
        yield _graph(name, graph.edges(), dict(graph.nodes(data="value")))
    edges, departments = (
        np.loadtxt(folder / "graphs" / f"email-Eu-core{part}.txt", int).tolist()
        for part in ("", "-department-labels")
    )
    yield _graph("email-Eu-core", edges, dict(departments))
    pages = pd.read_csv(folder / "graphs" / "facebook_target.csv", index_col="id")
    edges = pd.read_csv(folder / "graphs" / "facebook_edges.csv").to_numpy().tolist()
    yield _graph("facebook", edges, pages["page_type"].to_dict())


def generated_graphs() -> Iterator[Labelled]:
    """The benchmark of Lancichinetti, Fortunato and Radicchi (2008)."""
    for mixing in (0.1, 0.2, 0.3):
        graph = nx.LFR_benchmark_graph(
            3000, 2.5, 1.5, mixing, 12, None, 60, min_community=60, max_community=300, seed=_seed()
        )
        community = {node: min(members) for node, members in graph.nodes(data="community")}
        yield _graph(f"LFR, mu {mixing}", graph.edges, community)


def public_shapes() -> Iterator[Labelled]:
    for name, stored in _stored("shapes"):
        yield Labelled(name, stored["x"].astype(np.float64), stored["y"])


def generated_shapes() -> Iterator[Labelled]:
    random, seed = generator(), _seed()
    yield Labelled("moons", *datasets.make_moons(1000, noise=0.1, random_state=seed))
    rings = datasets.make_circles(1500, noise=0.06, factor=0.55, random_state=seed)
    yield Labelled("rings", *rings)
    grid = 4.5 * np.indices((5, 5)).reshape(2, -1).T
    yield Labelled(
        "touching Gaussians", *datasets.make_blobs(4000, centers=grid, random_state=seed)
    )
    sizes, spreads, centres = [2000, 400, 80], [2.0, 0.3, 0.8], [[0, 0], [8, 0], [8, 8]]
    unlike = datasets.make_blobs(sizes, centers=centres, cluster_std=spreads, random_state=seed)
    yield Labelled("unlike densities", *unlike)
    points, truth = datasets.make_blobs(2000, centers=2.5 * grid[:8], random_state=seed)
    background = random.uniform(points.min(axis=0) - 5, points.max(axis=0) + 5, (500, 2))
    yield Labelled("background", np.vstack([points, background]), np.append(truth, [-1] * 500))
    angle, arm = random.uniform(1, 14, 1000), np.arange(1000) % 2
    spirals = ((2 * arm - 1) * angle * [np.cos(angle), np.sin(angle)]).T
    yield Labelled("sparse spirals", spirals + random.normal(0, 0.1, spirals.shape), arm)


def tables() -> Iterator[Labelled]:
    """Measurements in 4 to 30 columns, standardized where their units differ."""
    yield Labelled("iris", *datasets.load_iris(return_X_y=True))
    for name, load in (("wine", datasets.load_wine), ("cancer", datasets.load_breast_cancer)):
        yield _standardized(name, *load(return_X_y=True))
    if not (folder := public_data()):
        return
    penguins = pd.read_csv(folder / "points" / "penguins.csv").dropna()
    species = pd.factorize(penguins["species"])[0]
    yield _standardized("penguins", penguins.iloc[:, 2:6].to_numpy(float), species)
    yield _standardized("shuttle", *_labelled_table(folder / "points" / "shuttle.csv.gz"))


def _labelled_table(file: Path) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    table = pd.read_csv(file, sep="\t").to_numpy(float)
    return table[:, :-1], table[:, -1].astype(np.int64)


def _seed() -> int:
    return int(generator().integers(1 << 30))


def _stored(kind: str) -> Iterator[tuple[str, Any]]:
    """The `.npz` files of one kind. Those in a subfolder are marked with its name."""
    if not (folder := public_data()):
        return
    for file in sorted((folder / kind).rglob("*.npz"), key=lambda file: (len(file.parts), file)):
        subfolder = file.parent.relative_to(folder / kind)
        with np.load(file) as stored:
            yield file.stem if subfolder == Path() else f"{file.stem} ({subfolder})", stored


def _graph(name: str, edges: Any, truth: dict[Any, Any]) -> Labelled:
    """The largest component, with no loops, and with its nodes numbered at random."""
    whole = nx.Graph((one, other) for one, other in edges if one != other)
    nodes = np.random.default_rng(0).permutation(
        sorted(max(nx.connected_components(whole), key=len))
    )
    number = {node: place for place, node in enumerate(nodes.tolist())}
    graph = nx.empty_graph(len(nodes))
    graph.add_edges_from((number[one], number[other]) for one, other in whole.edges(number))
    return Labelled(
        name, graph, np.unique([truth[node] for node in number], return_inverse=True)[1]
    )


def _standardized(name: str, points: NDArray[Any], truth: NDArray[np.int64]) -> Labelled:
    return Labelled(name, (points - points.mean(axis=0)) / points.std(axis=0), truth)
