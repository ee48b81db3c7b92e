"""The compiled loops of GQL: breadth-first search, and the order of updates to one element."""

from typing import Any

from densigraph.algorithms.kernels.jit import inline, kernel

_NONE = -1
_EDGES_PER_CALL = 1 << 24
"""After so many, no new search starts in this call, so that the statement can be stopped."""


@kernel
def search(graph: Any, starts: Any, bounds: Any, work: Any, results: Any) -> int:
    """Grow a tree from each source in turn until `enough` entries are made. Gives their number.

    Tree i has its root at `roots[i]`, and `reached[i]` entries in the order of their depth. Its
    targets, if there are any, are `targets[firsts[i] : firsts[i + 1]]`, and `found` gets the entry
    of each, or -1. If `least` is 1, the shortest cycle through the source follows the tree as
    further entries. The answer is -1 if the entries do not fit.

    `entry_of[node]` is trusted only if that entry is in the tree and holds the node, so it is
    never cleared. `marks` is 0 before and after.
    """
    offsets, adjacent, far, usable = graph
    sources, firsts, targets = starts
    least, most, both_ways, enough = bounds
    nodes, parents, edges, depths, branches, entry_of, marks = work
    roots, reached, found = results
    size = tree = edges_read = 0
    while tree < len(sources) and size < enough and edges_read < _EDGES_PER_CALL:
        root, source = size, sources[tree]
        roots[tree], entry_of[source], branches[root] = root, root, root
        size = _add(work, size, source, _NONE, 0, 0)
        missing, seeks_cycle = 1, least > 0
        if len(targets):
            missing = _mark(marks, targets[firsts[tree] : firsts[tree + 1]], source)
            seeks_cycle = seeks_cycle and marks[source] == 1

        # The shortest cycle so far goes down to `near`, along `closing`, and up from `other`.
        cycle_length, near, closing, other = most + 1, _NONE, 0, _NONE
        entry = root
        while entry < size and depths[entry] < most:
            depth = depths[entry]
            shortest_left = 2 * depth + 1 if both_ways else depth + 1
            seeks_cycle = seeks_cycle and shortest_left < cycle_length
            if not missing and not seeks_cycle:
                break
            edges_read += offsets[nodes[entry] + 1] - offsets[nodes[entry]]
            for place in range(offsets[nodes[entry]], offsets[nodes[entry] + 1]):
                if len(usable) and not usable[adjacent[place]]:
                    continue
                node = far[place]
                seen = entry_of[node]
                if not (root <= seen < size and nodes[seen] == node):
                    if size == len(nodes):
                        return -1
                    entry_of[node] = size
                    branches[size] = size if entry == root else branches[entry]
                    size = _add(work, size, node, entry, adjacent[place], depth + 1)
                    if len(targets):
                        missing -= marks[node]
                elif seeks_cycle and depth + 1 + depths[seen] < cycle_length:
                    # Either way, a cycle joins two branches of the root by an edge of neither.
                    is_back = entry != root and adjacent[place] == edges[entry]
                    joins = both_ways and branches[seen] != branches[entry]
                    if (seen == root or joins) and not is_back:
                        cycle_length = depth + 1 + depths[seen]
                        near, closing, other = entry, adjacent[place], seen
            entry += 1

        reached[tree] = size - root
        if near != _NONE:
            if size + depths[other] + 1 > len(nodes):
                return -1
            size = _add(work, size, nodes[other], near, closing, depths[near] + 1)
            while other != root:
                above = parents[other]
                size = _add(work, size, nodes[above], size - 1, edges[other], depths[size - 1] + 1)
                other = above
        if len(targets):
            for place in range(firsts[tree], firsts[tree + 1]):
                node = targets[place]
                seen, marks[node] = entry_of[node], 0
                found[place] = seen if root <= seen < size and nodes[seen] == node else _NONE
                if node == source and least > 0:
                    found[place] = _NONE if near == _NONE else size - 1
        tree += 1
    roots[tree] = size
    return tree


@inline
def _add(work: Any, size: int, node: int, parent: int, edge: int, depth: int) -> int:
    nodes, parents, edges, depths = work[0], work[1], work[2], work[3]
    nodes[size], parents[size], edges[size], depths[size] = node, parent, edge, depth
    return size + 1


@inline
def _mark(marks: Any, targets: Any, source: int) -> int:
    """Mark the targets, and count the distinct ones other than the source."""
    count = 0
    for node in targets:
        count += marks[node] == 0 and node != source
        marks[node] = 1
    return count


@kernel
def trace(parents: Any, edges: Any, depths: Any, entries: Any, paths: Any) -> None:
    """Write the edges from its root to each entry into `paths`, one path after another."""
    start = 0
    for last in entries:
        entry = last
        while depths[entry]:
            paths[start + depths[entry] - 1] = edges[entry]
            entry = parents[entry]
        start += depths[last]


@kernel
def number_rounds(elements: Any, next_round: Any, rounds: Any) -> None:
    """Put each row in the first round after those of all earlier rows that share an element."""
    for row in range(len(elements)):
        rounds[row] = 0
        for element in elements[row]:
            if element >= 0:
                rounds[row] = max(rounds[row], next_round[element])
        for element in elements[row]:
            if element >= 0:
                next_round[element] = rounds[row] + 1
