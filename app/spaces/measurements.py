"""Which properties measure something, and which are ids, known classes or earlier results."""

import re
from itertools import islice, pairwise

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Rows
from densigraph.app.schema.errors import Refusal
from densigraph.graph_store.files import cells
from densigraph.graph_store.snapshot import Snapshot

_COPY = r"( \d+| [xy])?"
"""What pandas adds to a name that a table has twice."""
# These patterns are matched against `words_of` a name.
_NEVER_MEASURED = re.compile(
    rf"(.* )?(id|class|labels?|target|cluster|zip|plz|(zip|post|postal) ?code){_COPY}|id .*|"
    r"index|year|unnamed \d+|(index )?level 0|index level \d+|"
    rf"(outlier score|core distance|glosh){_COPY}"
)
_RESULT_BESIDE_CLUSTER = re.compile(rf"(probability|subspace){_COPY}")
_NAMES_A_CODE = re.compile(
    r"(.* )?(\w*id|no|nr|nbr|num|number|key|pk|code|idx|row|row ?(num|no|number|names?|index)|"
    r"seq|serial|sku|ean|isbn|ssn|phone|fips|\w*nummer|numero)|"
    r"account|user|customer|client|member|patient|segment|group|community"
)
_WORD_THAT_ENDS_IN_ID = re.compile(
    r"(.* )?(\w*(acid|oid|paid|valid|lipid|fluid|liquid|solid|humid|hybrid|rapid|grid)|"
    r"aid|bid|mid|kid|covid|said|laid)"
)
_AXES = ("x", "y", "z")

_FEWEST_ROWS = 8
"""Fewer values than this say nothing about what a column is."""
_MOST_RUNS = 10
"""How many columns of cluster labels are searched for their scores."""
_SURE_TIES = 5.0
"""Measurements that should have had this many ties have none less than once in a hundred."""


def is_number(type_: pa.DataType) -> bool:
    return type_ in (pa.int64(), pa.float64())


def words_of(name: str) -> str:
    """`customer id`, for `CustomerID`, `customerId` and `customer_id` alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


class Nodes:
    """The properties of some of a graph's nodes: those at `rows`, or all."""

    def __init__(self, graph: Snapshot, rows: Rows | None = None) -> None:
        self._graph, self._rows = graph, rows
        self.written = graph.written_properties
        self.types = dict(graph.node_types)
        if rows is not None:
            held = set(graph.select_nodes(rows).without_empty().names)
            self.types = {name: type_ for name, type_ in self.types.items() if name in held}

    def column(self, name: str) -> pa.Array:
        """Each node's value, or null."""
        return self._graph.stored_node_property(name, self._rows)

    def values(self, name: str) -> pa.Array:
        """The values of those that have the property, which may be very few."""
        return self._graph.present_node_values(name, self._rows)


def measurements(nodes: Nodes, names: list[str]) -> list[str]:
    """The vectors among these node properties, or else those that are numbers and not ids."""
    results = _results(nodes)
    names = [name for name in names if name not in results]
    types = nodes.types
    vectors = [
        name
        for name in names
        if pa.types.is_list(types[name])
        and is_number(types[name].value_type)
        and not _NEVER_MEASURED.fullmatch(words_of(name).removesuffix("s"))
    ]
    if vectors:
        return vectors
    named = [name for name in names if not _is_named_like_an_id(name, nodes)]
    for name in named:
        if types[name] == pa.string() and cells.stray_cell(nodes.values(name)):
            _check_no_stray_word(name, nodes.column(name))
    numeric = [name for name in named if is_number(types[name])]
    numeric = _without_renamed_results(numeric, nodes) or numeric
    return _without_ids(numeric, nodes) or numeric


def _results(nodes: Nodes) -> set[str]:
    """The properties that a procedure wrote: in the store, or in a file that is read again."""
    beside = nodes.types if {"cluster", "cluster_x"} & nodes.types.keys() else ()
    read = {name for name in beside if _RESULT_BESIDE_CLUSTER.fullmatch(words_of(name))}
    return read | nodes.written


def _without_renamed_results(names: list[str], nodes: Nodes) -> list[str]:
    """Leave out results that came through a file under other names, and so have no record.

    `outlierScore` is 1, and `probability` 0, just where the cluster is -1. Other results have no
    such mark, but an export has them right after these, so a column that stands there is doubtful.
    """
    order = [name for name, type_ in nodes.types.items() if type_ != pa.bool_()]
    fractions = [name for name in names if nodes.types[name] == pa.float64()]
    found = (name for name in order if name not in nodes.written and _are_labels(name, nodes))
    results, doubtful = set(), []
    for labels in islice(found, _MOST_RUNS):
        is_noise = pc.equal(nodes.column(labels), -1)
        scores = [name for name in fractions if _is_score(name, is_noise, nodes)]
        if scores or pc.max(nodes.values(labels)).as_py() > 1:
            results |= {labels, *scores}
        elif labels == order[-1] and labels in names and fractions:  # or a scale from -1 to 1
            doubtful.append(labels)
    for before, name in pairwise(order):
        is_renamed = before in results and not _NEVER_MEASURED.fullmatch(words_of(before))
        if is_renamed and name in fractions[1:] and name not in results:
            doubtful += [name] if pc.min(nodes.values(name)).as_py() >= 0 else []
    if doubtful:
        raise Refusal(
            f"The column {doubtful[0]!r} could be a measurement, or the result of an earlier "
            "clustering. Name the columns to cluster by with `nodeProperty`.",
            field="nodeProperty",
        )
    return [name for name in names if name not in results]


def _are_labels(name: str, nodes: Nodes) -> bool:
    """Whether the values are -1 for noise, and else clusters numbered from the largest."""
    values = _whole_numbers(nodes.values(name)) if is_number(nodes.types[name]) else None
    if values is None or len(values) < _FEWEST_ROWS or values.min() != -1:
        return False
    sizes = np.bincount(values[values >= 0]) if 0 <= values.max() < len(values) else [0]
    return bool(sizes[-1] > 1 and np.all(np.diff(sizes) <= 0))


def _is_score(name: str, is_noise: pa.Array, nodes: Nodes) -> bool:
    """Whether the values lie between 0 and 1, and are at one of these ends just for noise."""
    least, most = pc.min_max(nodes.values(name)).as_py().values()
    ends = (0, 1) if 0 <= least <= most <= 1 else ()
    return any(pc.equal(nodes.column(name), end).equals(is_noise) for end in ends)


def _is_named_like_an_id(name: str, nodes: Nodes) -> bool:
    words = words_of(name)
    if _NEVER_MEASURED.fullmatch(words):
        return True
    is_code = _NAMES_A_CODE.fullmatch(words) and not _WORD_THAT_ENDS_IN_ID.fullmatch(words)
    is_index = name == "column1" and "column2" not in nodes.types  # it alone had no heading
    if not is_code and not is_index:
        return False
    column = nodes.values(name)
    if is_index:
        return len(nodes.types) > 1
    return not is_number(column.type) or _whole_numbers(column) is not None  # NO is also a gas


def _check_no_stray_word(name: str, column: pa.Array) -> None:
    if stray := cells.stray_cell(column):
        raise Refusal(
            f"The column {name!r} has numbers, but row {stray[0] + 1} has {stray[1][:80]!r}. "
            "Mend or empty such cells, or choose other columns with `nodeProperty`.",
            field="nodeProperty",
        )


def _without_ids(names: list[str], nodes: Nodes) -> list[str]:
    """Leave out the columns whose values give them away as ids, whatever they are called."""
    whole = {
        name: values for name in names if (values := _whole_numbers(nodes.values(name))) is not None
    }
    first = next(iter(nodes.types), None)
    ids = set()
    for name, values in whole.items():
        if name.lower() in _AXES or len(values) < _FEWEST_ROWS:
            continue
        if _are_cluster_numbers(values):
            ids.add(name)
        if not _are_distinct(values):
            continue
        digits = _digits(values)
        # Easting and northing are long and distinct too, but they come as a pair.
        is_long = digits >= (5 if name == first else 8) and not any(
            abs(len(str(abs(others).max())) - digits) <= 1
            for other, others in whole.items()
            if other != name and not _are_too_close_to_be_distinct(others)
        )
        is_ascending = name == first and bool(np.all(np.diff(values) > 0))
        if is_long or is_ascending or _are_too_close_to_be_distinct(values):
            ids.add(name)
    return [name for name in names if name not in ids]


def _whole_numbers(column: pa.Array) -> npt.NDArray[np.int64] | None:
    """The values, if all are whole. Data frames make floats of whole numbers with gaps."""
    try:
        values: npt.NDArray[np.int64] = column.drop_null().cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def _are_cluster_numbers(values: npt.NDArray[np.int64]) -> bool:
    """Whether they run -1, 0, 1, 2… with no gap. -1, 0 and 1 alone may be a scale."""
    return bool(values.min() == -1 and 2 <= values.max() == len(np.unique(values)) - 2)


def _are_distinct(values: npt.NDArray[np.int64]) -> bool:
    return all(np.diff(np.sort(part)).all() for part in (values[:1000], values))


def _digits(values: npt.NDArray[np.int64]) -> int:
    """How many digits each value has, or 0 if that varies."""
    least, most = len(str(values.min())), len(str(values.max()))
    return most if least == most and values.min() > 0 else 0


def _are_too_close_to_be_distinct(values: npt.NDArray[np.int64]) -> bool:
    """Whether chance would have made ties: n values in a range r have about n² / 2r of them."""
    if int(values.max()) - int(values.min()) == len(values) - 1:
        return True
    lower, upper = np.quantile(values.astype(np.float64), [0.25, 0.75])
    return bool(len(values) ** 2 >= _SURE_TIES * 4 * (upper - lower))
