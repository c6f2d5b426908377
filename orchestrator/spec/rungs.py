"""The steps at which early stopping looks at a trial. Workers use this, so it loads nothing."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Rungs:
    """first, first * growth, first * growth², ..."""

    first: float
    growth: float

    def reached(self, step: float) -> int:
        """How many of them lie at or before a step."""
        if step < self.first:
            return 0
        return 1 + math.floor(math.log(step / self.first, self.growth) + 1e-9)
