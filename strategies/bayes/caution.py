"""Keeping away from where trials fail."""

import numpy as np
from scipy.special import betaln

from strategies.acquisition.improvement import Score
from strategies.bayes.batch import Batch
from strategies.space.parameters import Array, Mask
from strategies.surrogate.classifier import Classifier
from strategies.surrogate.readings import informative

MOST_CLASSIFIED = 128
RECENT = 20
TOLERATED = 0.1  # the share of recent trials that may fail before the search turns careful
BOLD, CAREFUL, TIMID = 0.5, 0.97, 0.998  # least chances of success, relative to a safe point's
TESTED_EVERY = 13  # trials
STEEPNESS = 3e5  # of the wall beyond it: no expected improvement outweighs this
CONVINCING = 2.0  # log odds that failures depend on the point, against a constant rate


def caution(batch: Batch) -> Score:
    """What to add to a logarithmic score: the log chance of success, and a wall where it is low.

    An optimum on an edge cannot be found without crossing it, so some failures are tolerated.
    And a wall built on bad luck would never be found out, so now and then there is none.
    """
    history = batch.history
    failed = history.failed
    if not failed.any():
        return lambda points: np.zeros(len(points))
    classifier, is_convincing = _classify(batch, failed)
    safe = np.quantile(classifier.log_success(history.points[-MOST_CLASSIFIED:]), 0.8)
    is_doubtful = not is_convincing and (not failed[-4:].any() or batch.rng.random() < 0.25)
    lately = failed[-RECENT:].mean()
    can_afford = lately < TOLERATED and not failed[-1]
    careful = TIMID if is_convincing and lately > TOLERATED else CAREFUL

    def score(points: Array) -> Array:
        chances = classifier.log_success(points)
        number = history.count + len(batch.pending)
        # Running trials may yet fail, so few of those that run together take a risk.
        has_turn = not batch.pending or number % 4 == 0
        if number % TESTED_EVERY == 0 or (is_doubtful and has_turn):
            return 2 * np.logaddexp(chances, -2)  # the classifier may simply be wrong
        least = safe + np.log(BOLD if can_afford and has_turn else careful)
        return chances - STEEPNESS * np.maximum(least - chances, 0) ** 2

    return score


def _classify(batch: Batch, failed: Mask) -> tuple[Classifier, bool]:
    """A classifier, and whether it explains the failures clearly better than a constant rate."""
    history = batch.history
    rows = informative(np.where(failed, -np.inf, batch.ranks), MOST_CLASSIFIED)
    classifier = Classifier(batch.inputs, history.points[rows], failed[rows])
    known = batch.fits.last("failures")
    if known is None or batch.fits.is_due("failures", history.count):
        known = classifier.fit(known)
        batch.fits.record("failures", history.count, known)
    evidence = classifier.settle(known) - classifier.prior_cost(known)
    failures = np.count_nonzero(failed[rows])
    return classifier, evidence - betaln(failures + 1, len(rows) - failures + 1) > CONVINCING
