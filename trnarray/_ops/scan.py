"""Running sums and products."""

import numpy as np

from .._core.op import Op, squares

_SAMPLE = squares(1, axis=1, dtype=None, include_initial=False)

CUMULATIVE_SUM = Op("cumulative_sum", np.cumulative_sum, sample=_SAMPLE)
CUMULATIVE_PROD = Op("cumulative_prod", np.cumulative_prod, sample=_SAMPLE)
