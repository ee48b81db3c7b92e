"""How records get from each task of one stage to each task of the next."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]


class Exchange(Protocol):
    """Senders and receivers are numbered from 0. It is pickled, and may be used on any machine."""

    def send(self, sender: int, receiver: NDArray[Any], **columns: NDArray[Any] | int) -> None:
        """Hand over all of one sender's records: each has a `receiver`, and a value in each column.

        This may be called twice, even at once.
        """

    def receive(self, receiver: int) -> Records:
        """One receiver's records, in the order of their senders, once all of those have sent."""


class Scratch(Protocol):
    """Somewhere outside memory that all the machines of one run reach."""

    def exchange(
        self, name: str, fields: np.dtype[np.void], senders: int, receivers: int
    ) -> Exchange:
        """A new exchange, under a name that no other of this run has."""
