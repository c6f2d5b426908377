"""What a receipt says of readings that were recorded, but look wrong."""

from collections.abc import Iterator, Sequence

from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.study.mending import MOST_SCREENED, SMALLEST_BATCH, Mending, mending_of
from orchestrator.wording import argument, value_text

PLAIN = 1.5  # deviations of a reading: a smaller offset is allowed for without comment


def doubts(state: CampaignState, recorded: Sequence[Trial]) -> Iterator[str]:
    """A few rows are worth a model's time only if a quick look finds something odd."""
    if len(recorded) < SMALLEST_BATCH and not (
        recorded and Mending(state, MOST_SCREENED).has_suspects()
    ):
        return
    mending, ids = mending_of(state), {trial.id for trial in recorded}
    for trial, name, slip in mending.slips:
        if trial.id in ids:
            meant = argument(f"{name}={'VALUE' if slip.meant is None else f'{slip.meant:.12g}'}")
            yield (
                f"Trial {trial.id} has {name} = {value_text(trial.results[name])}, where about "
                f"{slip.expected:.3g} was expected. It will not steer the search unless a repeat "
                f"bears it out. If it is a slip: `amend --trial {trial.id} {meant}`."
            )
    batches = set(map(mending.batch_of, recorded))
    for name in state.spec.scoring.needed:
        for batch, offset in mending.offsets(name).items():
            is_plain = abs(offset) >= PLAIN * mending.noise(name)
            if is_plain and (batch in batches or len(mending.batches) <= 3):
                first, *later = mending.batches
                against = "" if later[1:] else f" against batch {first}"
                size = value_text(float(f"{abs(offset):.2g}"), state.spec.unit(name))
                yield (
                    f"Batch {batch} reads {'low' if offset < 0 else 'high'} in {name}, by about "
                    f"{size}{against}. The model allows for that."
                )
