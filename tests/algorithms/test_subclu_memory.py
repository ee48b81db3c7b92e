import numpy as np

from densigraph.algorithms import subclu


def test_labels_found_again_equal_those_that_were_kept(workers, monkeypatch):
    points = np.random.default_rng(0).normal(size=(1500, 4)).round(1)  # ties and borders
    searches = [subclu.Search(0.2, 12, keep_redundant=keep) for keep in (False, True)]
    kept = [subclu.subclu(points, search, workers) for search in searches]
    monkeypatch.setattr(subclu, "LABEL_BYTES", 0)
    for search, expected in zip(searches, kept, strict=True):
        assert len(expected.subspace_of) > len(expected.subspaces) > 4
        np.testing.assert_equal(subclu.subclu(points, search, workers), expected)
