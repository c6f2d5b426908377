"""Tables that other tools export, put into the terms of our own sheets."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.tables.cells import key
from orchestrator.tables.grid import TOP_ROWS, Grid

# How other tools say that a row has no final result.
FAILED = {"fail", "error", "errored", "crashed", "killed"}
PRUNED = {"pruned", "early stopped", "stopped"}
UNFINISHED = {"running", "waiting", "scheduled", "queued", "staged", "candidate", "abandoned"}
STATE_HEADINGS = ("state", "status", "trial status")

_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_NEVER = "(?!)"
_COMMON_RECORDS = (
    r"name|user|tags|duration|runtime|end time|updated|group|job type|commit|description|"
    r"epoch|(trainer/)?(global )?step|(tags|wandb|system)[./].*|gpu (count|type)|(random )?seed"
)


@dataclass(frozen=True)
class Tool:
    name: str
    signs: str  # bookkeeping columns that give it away, as `key` spells them
    records: str = _NEVER  # its other bookkeeping
    parameter: str = _NEVER  # what it puts before a parameter's name
    result: str = _NEVER  # and before a result's

    def wrote(self, header: Sequence[str]) -> bool:
        signs = sum(bool(re.fullmatch(self.signs, key(heading))) for heading in header)
        has_parameters, has_results = (
            any(re.match(prefix, heading, re.IGNORECASE) for heading in header)
            for prefix in (self.parameter, self.result)
        )
        return signs + has_parameters * (2 + has_results) >= 3


SCIKIT_LEARN = Tool(
    "scikit-learn",
    r"params|(mean|std) (fit|score) time|(std|rank|split\d+) (test|train) .*",
    r"mean train .*|iter|n resources",
    parameter="param_",
    result="(?=mean_test_)",
)
AX = Tool(
    "Ax",
    r"trial (index|status)|arm name|generation (method|node)",
    r"is feasible|(fail |status )?reason|time (run started|completed)",
)
TOOLS = (
    Tool(
        "Optuna",
        r"number|state|datetime (start|complete)",
        r"(user|system) attrs .*",
        parameter="params_",
        result=r"(?=values?$|values_\d+$)|values?_",
    ),
    SCIKIT_LEARN,
    Tool(
        "Ray Tune",
        r"trial id|done|logdir|pid|node ip|training iteration|time (this iter|total) s",
        r"timestamp|hostname|experiment tag|.* since restore|checkpoint dir name|"
        r"should checkpoint|(timesteps|episodes) total|warmup time",
        parameter=r"config[/.]",
    ),
    Tool(
        "MLflow",
        r"run id|status|start time|source (type|name)|experiment id|artifact uri",
        r"dataset|models|version",
        parameter=r"params\.",
        result=r"metrics\.",
    ),
    Tool(
        "Weights & Biases", r"name|state|created|runtime|sweep|wandb", r"hostname|timestamp|git.*"
    ),
    AX,
)


@dataclass
class Export:
    """What a tool has said about its columns, by index. A sheet made by hand says nothing."""

    tool: Tool | None = None
    parameters: set[int] = field(default_factory=set)
    results: set[int] = field(default_factory=set)
    records: set[int] = field(default_factory=set)
    headings: Sequence[str] = ()  # as the tool wrote them


def translated(grid: Grid, names: Collection[str] = ()) -> tuple[Grid, Export]:
    """With `lr` for `params_lr`, unless that is one of `names`, and `failed` for `nan`."""
    for at, (number, header) in enumerate(grid.rows[:TOP_ROWS]):
        if tool := next((tool for tool in TOOLS if tool.wrote(header)), None):
            export, plain = _columns(tool, header, set(map(key, names)))
            rows = [
                (n, _row(cells, export, plain))
                for n, cells in grid.rows[at + 1 :]
                if cells != header
            ]
            return replace(grid, rows=[(number, plain), *rows]), export
    return grid, Export()


def _columns(tool: Tool, header: list[str], names: set[str]) -> tuple[Export, list[str]]:
    export, plain = Export(tool, headings=header), list(header)
    for at, heading in enumerate(header):
        for prefix, kind in ((tool.parameter, export.parameters), (tool.result, export.results)):
            if match := re.match(prefix, heading, re.IGNORECASE):
                kind.add(at)
                plain[at] = heading[match.end() :]
                break
        else:
            if re.fullmatch(f"{tool.signs}|{tool.records}|{_COMMON_RECORDS}", key(heading)):
                export.records.add(at)
    uses = Counter([*map(key, plain), "", "trial", "trial id", "campaign", *STATE_HEADINGS])
    pairs = zip(header, plain, strict=True)
    return export, [old if uses[key(new)] > 1 or key(old) in names else new for old, new in pairs]


def _row(cells: list[str], export: Export, header: list[str]) -> list[str]:
    cells = cells + [""] * (len(header) - len(cells))
    for at, cell in enumerate(cells):
        if at in export.parameters:
            # pandas writes None as it writes a parameter that did not apply.
            if not cell and any(f"'{header[at]}': None" in each for each in cells):
                cells[at] = "None"
        elif _NOT_FINITE.fullmatch(cell) and at not in export.records:
            cells[at] = f"failed: {header[at]} is {cell}" if at < len(header) else cell
        elif not cell and at in export.results and export.tool is SCIKIT_LEARN:
            cells[at] = "failed"
    return cells
