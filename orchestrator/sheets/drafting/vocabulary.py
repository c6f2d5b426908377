"""What the name of a column says about it."""

import re
from typing import Literal

from orchestrator.tables.cells import key

type Direction = Literal["minimize", "maximize"]

_GAINS = "yield|yld|selectivity|purity|conversion|ee|ton|accuracy|acc|f1|auc|auroc|r2|reward"
_LOSSES = "loss|error|error rate|cost|impurity|impurities|defects?|waste|r?mse|mae|perplexity"
# Any other word may turn a name round: a yield loss, a by-product yield, a negative error.
_NEUTRAL = re.compile(
    r"\b(val|valid|validation|test|eval|dev|cv|train|training|mean|average|avg|best|final|total|"
    r"overall|top ?\d|roc|log|isolated|crude|assay|nmr|hplc|gc|lc|reaction|percent|pct|measured)\b"
)
_MEASURED = re.compile(
    rf"\b({_GAINS}|{_LOSSES}|score|metric|result|response|objective|outcome|toxicity|precision|"
    r"recall|latency|throughput|titre|titer|viability)\b"
    r"(?!.*\b(weight|scale|coef\w*|factor|tolerance|threshold|margin|lambda|alpha)$)"
)
_BOOKKEEPING = re.compile(
    r"\b(date|datetime|timestamp|notes?|comments?|remarks?|observations?|operator|status)\b"
    r"|^(entry|index|run|no|nr|number|#|exp|experiment|sample|well|plate|vial|unnamed: \d+|state"
    r"|batch|batchnr|fitnr|round|iteration|rep|replicate|repeat|(random )?seed|random state"
    r"|(std|run) ?order|std|pttype|centerpt|blocks?|pattern|priority"
    r"|chemist|analyst|author|user|who|initials|notebook|eln|description|appearance)$"
    r"|\b(overall|run|reaction|experiment|exp|sample|batch|entry|plate|lot) (number|no|nr|#)$"
)
_AMBIENT = re.compile(r"\b(humidity|rh|ambient|(room|lab|outside) temp\w*|barometric|dew point)\b")
_RATE = re.compile(r"\b(lr|learning rate|weight decay)\b")


def direction(name: str) -> Direction | None:
    """Which way is better, only where nobody could mean the other."""
    bare = re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", lambda unit: _unless_words(unit[0]), key(name))
    rest = " ".join(_NEUTRAL.sub(" ", re.sub(r"[^\w-]+", " ", bare)).split())
    if re.fullmatch(f"(product )?({_GAINS})", rest):
        return "maximize"
    return "minimize" if re.fullmatch(_LOSSES, rest) else None


def sounds_measured(name: str) -> bool:
    return bool(_MEASURED.search(key(name)))


def sounds_like_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.search(key(name)))


def sounds_ambient(name: str) -> bool:
    return bool(_AMBIENT.search(key(name)))


def is_yield(name: str) -> bool:
    return direction(name) == "maximize" and bool(re.search(r"\b(yield|yld)\b", key(name)))


def is_of_training(name: str) -> bool:
    return bool(re.search(r"\btrain(ing)?\b", key(name)))


def is_rate(name: str) -> bool:
    return bool(_RATE.search(key(name)))


def _unless_words(bracket: str) -> str:
    """`(%)` and `(g/L)` are units, and `(side product)` is part of the name."""
    return bracket if re.search(r"[a-z]{4}", bracket) else ""
