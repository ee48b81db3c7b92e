from concurrent.futures import ThreadPoolExecutor

import pytest

from densigraph.algorithms.graphs import kruskal
from densigraph.algorithms.hierarchy import condensed_tree, contraction, numbering, tiers
from densigraph.algorithms.kernels import buckets, sorting
from densigraph.algorithms.points import boruvka, building, density, packet
from densigraph.algorithms.workers import Workers


@pytest.fixture(scope="module")
def crowd():
    """Four threads, with pieces of work so small that a tiny input takes every parallel path."""
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(3) as pool:
        for module in (buckets, sorting, kruskal):
            patch.setattr(module, "CHUNK", 8)
        patch.setattr(sorting, "_MOST_BUCKETS", 20)
        patch.setattr(sorting, "_SAMPLED", 2)
        patch.setattr(kruskal, "_BATCH", 5)
        patch.setattr(kruskal, "_FEW", 3)
        patch.setattr(contraction, "_BLOCK_BITS", 4)
        patch.setattr(condensed_tree, "_CHUNK", 16)
        patch.setattr(numbering, "_CHUNK", 16)
        patch.setattr(tiers, "_CHUNK", 4)
        patch.setattr(tiers, "_FEWEST_EDGES", 1)
        patch.setattr(tiers, "_STRETCHES", 8)
        yield Workers(pool, 4)


@pytest.fixture(scope="module", params=["whole", "in pieces"])
def point_pieces(request):
    """Few points also take the paths of many: a tree from parts, many chunks and full lists."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "in pieces":
            patch.setattr(building, "_PART", 64)
            patch.setattr(building, "_SAMPLED", 3)
            patch.setattr(building, "_LEAST_BLOCK", 4)
            patch.setattr(density, "_SCOUTED", 8)
            patch.setattr(packet, "_LEAST_CHUNK", 64)
            patch.setattr(packet, "_LEAST_SEARCH", 1 << 15)
            patch.setattr(boruvka, "list_room", lambda dimensions, listed: 5 * listed)
        yield
