"""Values as people read them, the same in every command and report."""

import re
from collections.abc import Mapping

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def value_text(value: object, unit: str | None = None) -> str:
    """Six significant digits for a float; nothing for None."""
    if value is None:
        return ""
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return (
        f"{text} {unit}" if unit and not (isinstance(value, str) and text.endswith(unit)) else text
    )


def values_text(values: Mapping[str, object], units: Mapping[str, str] = {}) -> str:
    """For example: C = 1.5, temperature = 20 °C."""
    return ", ".join(f"{name} = {value_text(v, units.get(name))}" for name, v in values.items())


def heading(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def duration_text(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def argument(text: str) -> str:
    """As it is typed in a shell, on Windows too."""
    is_plain = all(each.isalnum() or each in "_-./=" for each in text)
    return text if is_plain else f'"{text}"'
