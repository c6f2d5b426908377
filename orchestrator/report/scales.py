"""A parameter as an axis of a figure."""

from typing import Any

import numpy as np

from orchestrator.report import style
from orchestrator.report.style import Layout
from orchestrator.report.subject import Subject
from orchestrator.wording import value_text
from strategies.space.parameters import Array, Choice, Labels, Range

MOST_LISTED = 60


class Scale:
    """Ranges are drawn in the user's numbers, and listed values side by side at 0, 1, 2…"""

    def __init__(self, subject: Subject, column: int, resolution: int) -> None:
        self.subject, self.column = subject, column
        self.parameter = subject.spec.space.parameters[column]
        self.name = self.parameter.name
        self.is_label = isinstance(self.parameter, Labels)
        levels = self.parameter.levels or np.inf
        self.is_stepped = levels <= min(resolution, 12) or isinstance(self.parameter, Choice)
        count = min(levels, MOST_LISTED) if isinstance(self.parameter, Choice) else resolution
        self.positions = np.unique(self.parameter.snap(np.linspace(0, 1, 2 + int(count))))
        self.places = self._place(self.positions)

    def _place(self, positions: Array) -> Array:
        if isinstance(self.parameter, Choice):
            return np.interp(positions, self.positions, np.arange(len(self.positions)))
        return self.parameter.decode(positions).astype(float)

    @property
    def tried(self) -> Array:
        """Where each finished trial lies: NaN if the parameter did not apply."""
        values = np.array([trial.params.get(self.name) for trial in self.subject.finished], object)
        if not isinstance(self.parameter, Choice):
            return values.astype(float)
        positions = self.parameter.encode(values)
        is_drawn = np.isin(positions, self.positions) | (not self.is_label)
        return np.where(is_drawn, self._place(positions), np.nan)

    def place_of(self, point: Array) -> Array:
        return self._place(point[[self.column]])

    @property
    def values(self) -> list[Any]:
        return self.parameter.decode(self.positions).tolist()

    @property
    def texts(self) -> list[str]:
        unit = self.subject.spec.unit(self.name)
        shown = (style.rounded(v) if isinstance(v, float) else v for v in self.values)
        return [style.plain(f"{self.name} = {value_text(value, unit)}") for value in shown]

    @property
    def axis(self) -> Layout:
        title = self.subject.heading(self.name)
        if not isinstance(self.parameter, Range):
            return style.axis(title, **style.named_ticks(self.values))
        ends = np.array(self.parameter.edges)
        axis = style.log_axis(title, *ends) if self.parameter.log else style.axis(title)
        if self.is_stepped:
            axis |= {"tickvals": self.places, "dtick": None}
        ends = np.log10(ends) if self.parameter.log else ends
        return axis | {"range": ends + np.ptp(ends) * np.array([-0.02, 0.02])}
