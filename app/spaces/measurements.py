"""Which properties measure something, and which are ids, known classes or earlier results."""

import re

import numpy as np
import numpy.typing as npt
import pyarrow as pa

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
    return _without_ids(numeric, nodes) or numeric


def _results(nodes: Nodes) -> set[str]:
    """The properties that a procedure wrote: in the store, or in a file that is read again."""
    beside = nodes.types if {"cluster", "cluster_x"} & nodes.types.keys() else ()
    read = {name for name in beside if _RESULT_BESIDE_CLUSTER.fullmatch(words_of(name))}
    return read | nodes.written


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
