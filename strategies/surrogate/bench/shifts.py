"""What batches and the context add to readings: terms beside the model, which answers leave out.

Generalised least squares under a spike-and-slab prior (Mitchell and Beauchamp 1988), so that
whatever the parameters can explain as well is left to them.
"""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit

from strategies.space.parameters import Array, Mask
from strategies.surrogate.readings import Rows

BAD_DAYS = 0.2  # the share of batches that are expected to be off
SUSPECTED = 0.5  # the chance that a term of the context matters, given that it was declared
SIZE = 0.5  # of either, in deviations of all the readings
LENIENT = 0.9  # until the noise has shed the offsets, it would hide the evidence for them


class Shifts:
    """`batches` count from 0, or are -1. Each column of `context` is 0 where it is typical."""

    def __init__(self, points: Array, batches: Rows, context: Array, is_shifted: Mask) -> None:
        members = batches[:, None] == np.arange(batches.max() + 1)
        self._families = _comparable(points, members)
        members &= np.isin(np.arange(members.shape[1]), [b for f in self._families for b in f])
        self._terms = np.hstack([members, context]) * is_shifted[:, None]
        self._sizes = np.zeros(self._terms.shape[1])
        self.offsets, self.slopes = np.split(self._sizes, [members.shape[1]])  # views of it
        self.has_batches, self.has_terms = bool(self._families), bool(self._terms.any())

    @property
    def total(self) -> Array:
        return self._terms @ self._sizes

    def begin(self, used: Mask, points: Array, values: Array) -> None:
        """From repeated points alone: a first fit would take the offsets for noise."""
        if not self.has_batches:
            return
        _, groups = np.unique(points[used], axis=0, return_inverse=True)
        table = np.column_stack([self._terms[used, : len(self.offsets)], values[used]])
        sums = np.zeros((groups.max() + 1, table.shape[1]))
        np.add.at(sums, groups, table)
        table -= (sums / np.bincount(groups)[:, None])[groups]
        self.offsets[:] = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        self._centre()

    def update(self, used: Mask, precision: Array, values: Array, *, is_final: bool) -> None:
        """One sweep over the terms, the clearest first."""
        pulls = self._terms[used].T @ precision
        information, evidence = pulls @ self._terms[used], pulls @ values[used]
        slab = (SIZE * values[used].std()) ** 2
        variances = 1 / (information.diagonal() + 1 / slab)
        chances = np.full(len(variances), SUSPECTED)
        chances[: len(self.offsets)] = BAD_DAYS if is_final else LENIENT
        for term in np.argsort(-(evidence**2) * variances):
            self._sizes[term] = 0
            size = variances[term] * (evidence[term] - information[term] @ self._sizes)
            log_factor = (size**2 / variances[term] + np.log(variances[term] / slab)) / 2
            belief = expit(log_factor + logit(chances[term]))
            self._sizes[term] = size * belief * (belief > 0.5)
        self._centre()

    def _centre(self) -> None:
        """The typical batch of a family is the middle one, or of two the first."""
        for family in self._families:
            offsets = self.offsets[family]
            middle = np.sort(offsets)[(len(family) - 1) // 2 : len(family) // 2 + 1]
            self.offsets[family] -= min(middle, key=abs) if family[2:] else offsets[0]


def _comparable(points: Array, members: Mask) -> list[list[int]]:
    """Families of batches whose offsets can be told from the effect of what they held fixed."""
    batches = [points[is_member] for is_member in members.T]
    varies = np.array([np.ptp(rows, axis=0) > 0 for rows in batches]).reshape(-1, points.shape[1])
    families: defaultdict[bytes, list[int]] = defaultdict(list)
    for batch, rows in enumerate(batches):
        # A value that some batch had among others can be judged within that batch.
        is_seen = [varies[at] & (each == rows[0]).any(axis=0) for at, each in enumerate(batches)]
        families[np.where(np.any(is_seen, axis=0), np.nan, rows[0]).tobytes()].append(batch)
    return [family for family in families.values() if family[1:]]
