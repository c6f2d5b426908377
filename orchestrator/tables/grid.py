"""The cells of a file, before any table is found among them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from orchestrator.errors import CampaignError

MOST_ROWS = 100_000
MOST_CELLS = 5_000_000
TOP_ROWS = 50  # the header is among these

type Row = tuple[int, list[str]]  # its number, as a spreadsheet shows it, and its cells


@dataclass
class Grid:
    """The rows of a file or worksheet that are not empty."""

    file: str
    rows: list[Row]
    worksheet: str | None = None
    separator: str | None = None
    notices: tuple[str, ...] = ()
    places: Mapping[int, str] | None = None  # for rows that the file does not have as rows

    def place(self, number: int) -> str:
        return (self.places or {}).get(number, f"row {number}")

    def __str__(self) -> str:
        return f"{self.file} (worksheet {self.worksheet!r})" if self.worksheet else self.file


def filled_rows(rows: Iterable[list[str]], name: str) -> list[Row]:
    filled, cells = [], 0
    for number, row in enumerate(rows, 1):
        cells += len(row) or 1
        if any(row):
            filled.append((number, row))
        if len(filled) > MOST_ROWS + TOP_ROWS or cells > MOST_CELLS:
            raise too_large(name, f"{MOST_ROWS:,} rows or {MOST_CELLS:,} cells")
    return filled


def too_large(name: str, limit: str) -> CampaignError:
    return CampaignError(
        f"{name} is past the limit of {limit} for a sheet. "
        "Keep only the table of experiments, or split it into several files."
    )
