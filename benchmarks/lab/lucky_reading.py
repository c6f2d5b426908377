"""Whether `recommended` sees through one lucky reading, on 600 designs measured three times each.

python -m benchmarks.lab.lucky_reading crossed_barrel.csv

The crossed barrels are those of Gongora et al., Science Advances 6, eaaz1708 (2020).
"""

import argparse
import tempfile
from pathlib import Path

from orchestrator import Campaign
from orchestrator.cli.drafting import draft_campaign


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "barrels.yaml")
        draft_campaign(file, parser.parse_args().measurements, maximize=["toughness"])
        with Campaign.load(file, tracking=False) as campaign:
            frame, names = campaign.to_frame(), list(campaign.spec.parameters)
            choices = {
                "highest reading": frame.loc[frame["toughness"].idxmax()],
                "best": campaign.best.params,
                "recommended": campaign.recommended["params"],
            }
    means = frame.groupby(names)["toughness"].mean()
    print(f"| choice | {', '.join(names)} | measured mean | rank of {len(means)} |")
    print("|---|---|---|---|")
    for choice, params in choices.items():
        design = tuple(params[name] for name in names)
        mean, values = means[design], ", ".join(f"{value:g}" for value in design)
        print(f"| {choice} | {values} | {mean:.1f} | {(means > mean).sum() + 1} |")


if __name__ == "__main__":
    main()
