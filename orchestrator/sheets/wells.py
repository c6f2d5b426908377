"""Results that are known by their wells: in a column, or laid out as the plate."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.errors import CampaignError
from orchestrator.journal.state import CampaignState
from orchestrator.journal.trial import Trial
from orchestrator.sheets.entries import Entry, EntryReader
from orchestrator.sheets.layout import BATCH, WELL, Names
from orchestrator.sheets.matching import agrees
from orchestrator.spec.model import Spec
from orchestrator.tables.cells import key
from orchestrator.tables.grid import Grid, Row
from orchestrator.tables.table import is_mostly_numeric
from orchestrator.wording import counted

TOLD_BEFORE = 0.8  # of its readings must be on record, for a file to be known as an earlier one
TITLE_ROWS = 3  # above a block, in which the name of its result may stand
_WELL = re.compile(r"([A-Za-z]{1,2})[-: ]?0*(\d{1,3})")


def well_name(text: str) -> str:
    """A1 for a01."""
    match = _WELL.fullmatch(text)
    return f"{match[1].upper()}{match[2]}" if match else text


def as_column(grids: Sequence[Grid], spec: Spec) -> Grid | None:
    """A row for each well, if the file holds readings under 1, 2, 3 and beside A, B, C."""
    blocks = [(grid, *block) for grid in grids for block in _blocks(grid)] if spec.plate else []
    if not blocks:
        return None
    grid, names, known = blocks[0][0], list[str](), Names(spec)
    for _, titles, _ in blocks:
        named = sorted(known.found_in(titles).intersection(spec.measured_names))
        named = named or (spec.scoring.required if len(blocks) == 1 else [])
        if len(named) != 1 or named[0] in names:
            raise CampaignError(
                f"{grid} holds {counted(len(blocks), 'plate')} of readings, and does not say "
                f"which result is which. Write one of {', '.join(spec.result_names)} in the top "
                "left corner of each, and leave others out with --sheet or --skip."
            )
        names += named
    rows: dict[str, Row] = {}
    for at, (_, _, cells) in enumerate(blocks, 1):
        for well, cell in cells:
            rows.setdefault(well, (len(rows) + 2, [well, *[""] * len(blocks)]))[1][at] = cell
    places = {number: f"well {well}" for well, (number, _) in rows.items()}
    return replace(grid, rows=[(1, [WELL, *names]), *rows.values()], separator=None, places=places)


def _blocks(grid: Grid) -> Iterator[tuple[list[str], list[tuple[str, str]]]]:
    """For each block of readings: the texts above it, and its wells with their cells."""
    rows, end = grid.rows, 0
    for at, (_, header) in enumerate(rows[:-1]):
        below = rows[at + 1][1]
        side = next((i for i, cell in enumerate(below) if cell in ("A", "a")), None)
        if side is None:
            continue
        numbers = [re.sub(r"^0+|[.,]0*$", "", key(cell)) for cell in header[side + 1 :]]
        width = next((i for i, cell in enumerate([*numbers, ""]) if cell != str(i + 1)), 0)
        cells, first, end = [], max(end, at - TITLE_ROWS), at + 1
        for _, row in rows[end:] if width > 1 else ():
            if not re.fullmatch("[A-Z]|A[A-F]", letter := "".join(row[side : side + 1]).upper()):
                break
            cells += [(f"{letter}{i}", c) for i, c in enumerate(row[side + 1 :][:width], 1)]
            end += 1
        if is_mostly_numeric([cell for _, cell in cells if cell.upper() != "<LOD"]):
            _check_widths(grid, len(header), rows[at + 1 : end])
            yield [cell for _, row in rows[first : at + 1] for cell in row], cells


def _check_widths(grid: Grid, width: int, rows: list[Row]) -> None:
    """Between commas, 85,3 is two wells. A reader may end every row with one label."""
    extra = {number: sum(map(bool, cells[width:])) for number, cells in rows}
    if grid.separator == "," and set(extra.values()) not in ({0}, {1}):
        raise CampaignError(
            f"{grid}, row {max(extra, key=extra.__getitem__)} has more cells than the plate has "
            "columns. Put quotes round a number that holds a comma."
        )


def with_trials(reader: EntryReader, entries: list[Entry], batch: int | None) -> list[Entry]:
    """Rows that give nothing but a well get the id of the trial in it."""
    keyed = [e for e in entries if e.notes.get(WELL) and not (e.trial or e.params)]
    if not (keyed and reader.spec.plate):
        if batch is not None:
            raise CampaignError("--batch is for readings by well, and there are none. Drop it.")
        return entries
    plates = _plates(reader.state)
    told = [entry for entry in keyed if BATCH not in entry.notes]
    meant = batch if batch is not None or not told else _meant(plates, told, reader)
    empty = []
    for entry in keyed:
        number = entry.notes.get(BATCH, str(meant))
        well = entry.notes[WELL] = well_name(entry.notes[WELL])
        if number not in plates:
            raise CampaignError(
                f"There is no plate for batch {number}. There are: {', '.join(plates) or 'none'}."
            )
        if trial := plates[number].get(well):
            entry.trial, entry.campaign = str(trial.id), entry.campaign or reader.state.id
        elif not _WELL.fullmatch(well):
            reader.object_to(entry, None, f"has {well!r} for a well. Write it as A1.")
        elif entry.has_outcome:
            empty.append(well)
    if empty:
        notice = f"Skipped {counted(len(empty), 'well')} with no trial, first {empty[0]}."
        reader.table.notices.append(notice)
    return [entry for entry in entries if entry.trial or entry.params or WELL not in entry.notes]


def _plates(state: CampaignState) -> dict[str, dict[str, Trial]]:
    plates: defaultdict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in state.trials.values():
        if trial.well:
            plates[str(trial.plate)][trial.well] = trial
    return dict(plates)


def _meant(plates: dict[str, dict[str, Trial]], entries: list[Entry], reader: EntryReader) -> int:
    """The batch that already has these readings, or else the only one that waits for them."""
    given = [(well_name(e.notes[WELL]), *each) for e in entries for each in e.results.items()]
    known, waiting = [], []
    for number, wells in plates.items():
        pairs = [(wells[well], name, read) for well, name, read in given if well in wells]
        same = [agrees(read, t.results[name]) for t, name, read in pairs if name in t.results]
        if same and sum(same) >= TOLD_BEFORE * len(same):
            known.append(number)
        elif not same and (pairs or any(trial.is_open for trial in wells.values())):
            waiting.append(number)
    if len(fitting := known or waiting or list(plates)) != 1:
        raise CampaignError(
            f"{reader.table.grid} names wells, but not their batch. Add --batch with one of: "
            f"{', '.join(fitting) or 'none, since no plate has been asked for'}."
        )
    reader.table.notices.append(f"The wells are taken as those of batch {fitting[0]}.")
    return int(fitting[0])
