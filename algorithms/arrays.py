"""Names for the array types that pass between stages. All are C-contiguous and writable."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Rows = NDArray[np.int32]
Longs = NDArray[np.int64]
Mask = NDArray[np.bool_]

NOISE = -1
