"""The files that `init` writes, which run as they are."""

import json
import re
from pathlib import Path

from orchestrator.errors import CampaignError

CAMPAIGN = """\
# Check this file with `orchestrator check`, and start or continue with `orchestrator run`.
objective: {objective}  # FILE:FUNCTION. Remove it if you run the experiments by hand.

parameters:
  rate: {{min: 1e-4, max: 1, log: true}}  # a number, searched evenly in its logarithm
  layers: {{min: 1, max: 8, type: int}}
  temperature: {{min: 20, max: 80, step: 0.5, unit: °C}}
  method: {{values: [fast, careful]}}  # labels have no order; a list of numbers has

minimize: loss  # or maximize
budget: 40  # trials over the campaign's life; or {{trials: 100, time: 2h, reach: 0.01}}

# constraints:
#   - layers * temperature <= 400
# strategy: auto  # `orchestrator strategies` lists the others
# workers: 4
# timeout: 10m
"""

OBJECTIVE = '''\
import math


def loss(params):
    """Run one experiment with these settings, and return a number or a dict of numbers."""
    return (
        (math.log10(params["rate"]) + 2.5) ** 2
        + (params["layers"] - 3) ** 2 / 10
        + (params["temperature"] - 37) ** 2 / 500
        + (params["method"] == "fast") / 2
    )
'''


def write_starter(file: Path) -> list[Path]:
    """Write a campaign file and an objective beside it."""
    # A file called svm.py or random.py could hide a library from the objective.
    objective = file.with_name(re.sub(r"\W", "_", file.stem) + "_objective.py")
    reference = json.dumps(f"{objective.name}:loss", ensure_ascii=False)
    contents = {file: CAMPAIGN.format(objective=reference), objective: OBJECTIVE}
    write_new(contents)
    return list(contents)


def write_new(contents: dict[Path, str]) -> None:
    """All of these files or none, and nothing is overwritten."""
    for path in filter(Path.exists, contents):
        raise CampaignError(f"{path} already exists. Choose another name, or move it away.")
    try:
        for path, text in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        for written in filter(Path.exists, contents):
            written.unlink()
        raise CampaignError(f"Cannot write {path}: {error.strerror}. Choose another.") from None
