"""The nearest neighbours of long vectors, on which a placement stands."""
