"""How much memory a question about a graph needs."""

from densigraph.algorithms.graphs.balls import LANES
from densigraph.algorithms.graphs.forest import offers_per_chunk, wave_chunks
from densigraph.algorithms.graphs.kruskal import kruskal_room
from densigraph.algorithms.graphs.via import SHORTCUT_BYTES


def peak_bytes(
    node_count: int,
    edge_count: int,
    min_samples: int,
    weighted: bool,
    *,
    via: bool = False,
    forest: bool = True,
    node_weights: bool = False,
    min_shared: bool = False,
) -> int:
    """An upper bound on what building a space and asking it one question allocates.

    `weighted` includes structural lengths, and `via` is whether any node is not clustered.
    `forest` False leaves room for any question but the forest.

    With `node_weights`, give the weights' `usual_count` as `min_samples`. Uneven weights can need
    longer lists than that, and `min_shared` can make more edges than it was given. The space
    takes that memory from its `spare_bytes`, which come on top of this bound.
    """
    width = min(min_samples, node_count) + 1
    if node_weights:
        width *= 2
    weighted |= min_shared
    building = 40 * node_count + (56 if weighted else 28) * edge_count  # at worst, all in one block
    held = 8 * node_count + (24 if weighted else 8) * edge_count
    if via:  # chains of via nodes are contracted into a second graph
        building = max(building, held + 24 * node_count + 64 * edge_count)
        held += (16 + SHORTCUT_BYTES * width) * node_count + 16 * edge_count
    if node_weights:
        held += 24 * node_count
    if min_shared:
        building += 48 * node_count + 64 * edge_count
        held += 16 * node_count + 12 * edge_count
    working = 56 * node_count
    if forest:
        offers = kruskal_room(node_count, edge_count)
        waiting = 16 * wave_chunks(offers) * offers_per_chunk(offers)
        working = (40 if via else 28) * node_count + 34 * offers + waiting
    searching = 4 * LANES * 96 * width
    return max(building, held + working) + searching + (1 << 20)
