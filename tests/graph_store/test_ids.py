"""The fast paths for many ids, against Python's own sorting and dicts."""

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.ids import IdIndex, Numbered, id_order

SHAPES = {
    "numbers": str,
    "leading zeros": lambda n: "007" if n == 8 else str(n),
    "hexadecimal": lambda n: "0x7" if n == 8 else str(n),
    "signs": lambda n: "-0" if n == 8 else str(n),
    "offset numbers": lambda n: str(10**12 + n),
    "sparse numbers": lambda n: str(n * 10**9),
    "huge numbers": lambda n: str(2**63 - 100 + n),
    "one prefix": lambda n: f"user_{n}",
    "two prefixes": lambda n: f"{'account' if n % 2 else 'device'}_{n}",
    "long prefixes": lambda n: f"{n % 700}{'/path' * (n % 9)}{n}",
    "NULs and accents": lambda n: f"{'éx😀'[n % 3]}{n // 30}" + "\0" * (n % 30),
}


@pytest.fixture(params=SHAPES)
def spell(request):
    return SHAPES[request.param]


def shuffled(spell):
    return [spell(int(n)) for n in np.random.default_rng(0).permutation(5000)]


def test_order_is_by_code_point(spell):
    ids = shuffled(spell)
    order = id_order(pa.array(["cut off", *ids])[1:])
    assert [ids[row] for row in order] == sorted(ids)
    assert id_order(pa.array(sorted(ids))).tolist() == list(range(len(ids)))


def test_numbering_keeps_first_appearance_and_spelling(spell):
    ids = [spell(int(n)) for n in np.random.default_rng(1).integers(0, 1000, 9000)]
    numbered = Numbered.of(pa.array(["1", *ids])[1:])
    distinct = list(dict.fromkeys(ids))
    assert numbered.distinct.to_pylist() == distinct
    assert [distinct[place] for place in numbered.expand(np.arange(len(distinct)))] == ids


@pytest.mark.parametrize("low, step", [(0, 1), (-500, 1), (-(2**63), 2**54)])
def test_integers_are_numbered_as_their_text(low, step):
    ids = [low + step * int(n) for n in np.random.default_rng(2).integers(0, 1000, 3000)]
    numbered = Numbered.of(pa.array(ids))
    places = numbered.expand(np.arange(len(numbered.distinct)))
    assert numbered.distinct.take(places).to_pylist() == list(map(str, ids))


@pytest.mark.parametrize("count", [1, 50, 4000])
def test_finding(spell, count):
    ids = shuffled(spell)
    index = IdIndex(pa.array([None, *ids]))
    wanted = pa.array(["", *ids[:count], "\U0010ffff"])
    assert index.find(wanted).tolist() == [-1, *range(1, count + 1), -1]
