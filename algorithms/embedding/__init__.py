"""`embed`: a graph, or the neighbour graph of vectors, placed in a few dimensions."""
