"""Recognising credentials, and keeping them out of text that is stored or shown."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

HIDDEN = "***"
SHORTEST_SECRET = 8  # characters, unless it surely is one: hiding a 4 would garble every log
SHORTEST_WITHIN_WORDS = 6  # a shorter one is hidden only where it stands alone

_PASSWORD = re.compile(r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|_PWD)\d*$")
_TOKEN = re.compile(
    r"(TOKEN|(^|_)(PASS|AUTH|AUTHORIZATION)|(API|ACCESS|SECRET|PRIVATE|LICEN[CS]E)_?KEY)$"
)
_SUSPECT = re.compile(r"PASSWORD|(^|_)(\w*KEY|TOKEN|SECRET|PASS|CREDENTIALS?)(_|$)")
_NO_VALUE = re.compile(r"|[01]|true|false|yes|no|on|off|none|null|\$\w+|\$[{(].*|.*\{\{.*", re.I)
_SMALL_NUMBER = re.compile(r"\d{1,5}|\d*\.\d+")
_URI_PART = re.compile(r"(?<=://)\S*@|(?<=[?&;])(password|pwd|token)=[^&;]*", re.I)
_URL_PASSWORD = re.compile(
    r"""://(?:[^\s\0/:@]*:(?!\d+[/,?]|\$\{)|(?=[\w-]{16,}@))(?P<value>[^\s\0"]{1,200})@(?=[\w[])"""
)
_WORD = r"""["']?(?P<value>(?<=")[^"\0]*|(?<=')[^'\0]*|[^\s\0&;"']+)"""
_NAMED = [  # arguments are joined by NUL; each pattern only looks ahead, so that none is skipped
    re.compile(r"(?<![^\0])(?=(?P<name>-[\w.-]+)(?:=|\0(?!-))(?P<value>[^\0]+))"),
    re.compile(rf"(?<![^\s\0])(?=(?P<name>-[\w.-]+) +(?!-){_WORD})"),
    re.compile(rf"""(?<![\w.-])(?=(?P<name>[\w.-]+)["']?(?:=|: *(?:Bearer |Basic )?){_WORD})"""),
]
_BY_CONVENTION = [  # of curl, ODBC, MySQL's clients and sshpass
    re.compile(r"(?<![^\s\0])(?:-u|--user)[\0 =][\w.@-]+:(?P<value>[^\s\0]+)"),
    re.compile(r"(?:;\s?|--)pwd=(?![/.~])(?P<value>\{[^}\0]+\}|[^\s\0;\"']+)", re.I),
    re.compile(rf"\b(?:mysql|mariadb)[\w-]*(?=[\s\0])[^;|&\n]{{0,500}}?[\s\0]-p{_WORD}"),
    re.compile(r"\bsshpass[\s\0]+-p[\s\0]?(?P<value>(?<=\0)[^\0]+|[^\s\0]+)"),
]


class _Search(NamedTuple):
    sign: str  # its longest run of letters and digits, whose absence rules it out quickly
    secret: str
    shown: str


class _Found(NamedTuple):
    start: int
    end: int
    is_sure: bool


def is_credential(name: str, value: str) -> bool:
    """Surely one, such as DB_PASSWORD or --api-key: what grants access, and means nothing else."""
    name = _normal(name)
    if _NO_VALUE.fullmatch(value):
        return False
    is_token = _TOKEN.search(name) and not _SMALL_NUMBER.fullmatch(value)
    return bool(is_token or _PASSWORD.search(name))


def may_be_credential(name: str, value: str) -> bool:
    """Also where the name leaves it open, as SORT_KEY does."""
    is_suspect = _SUSPECT.search(_normal(name)) and not _NO_VALUE.fullmatch(value)
    return is_credential(name, value) or bool(is_suspect and _could_be_secret(value))


def without_credentials(text: str) -> str:
    """A URI, or a message that quotes one, with no user, password or token."""
    return _URI_PART.sub("", text)


def credentials_in(arguments: Sequence[str]) -> list[str]:
    """Those that are spelled out in a command line, a URL or a connection string."""
    text = "\0".join(arguments)
    return [text[found.start : found.end] for found in _find(text)]


def with_credentials_hidden(arguments: Sequence[Any], *, only_sure: bool = False) -> list[Any]:
    """An argument may be a list of arguments."""
    groups = [[each] if isinstance(each, str) else each for each in arguments]
    text, parts, done = "\0".join(each for group in groups for each in group), [], 0
    for start, end, is_sure in sorted(_find(text)):
        if is_sure or not only_sure:
            parts += [text[done:start], HIDDEN] if start >= done else []
            done = max(done, end)
    hidden = iter("".join([*parts, text[done:]]).split("\0"))
    return [next(hidden) if isinstance(a, str) else [next(hidden) for _ in a] for a in arguments]


def secrets_of(variables: Mapping[str, str]) -> dict[str, str]:
    """The credentials in an environment, each with what is shown in its place."""
    inner = dict.fromkeys(credentials_in(list(variables.values())), HIDDEN)
    return inner | {v: f"${{{n}}}" for n, v in variables.items() if may_be_credential(n, v)}


def settings_of(variables: Mapping[str, str]) -> dict[str, str]:
    """The same for values that could be secret whatever they are called."""
    return {value: f"${{{name}}}" for name, value in variables.items() if _could_be_secret(value)}


class Redactor:
    """Replaces secrets in text, also where they are escaped, quoted or encoded."""

    def __init__(self, secrets: Mapping[str, str] = {}, settings: Mapping[str, str] = {}) -> None:
        self._in_text = _searches({**settings, **secrets})
        # A key names a result, and must survive METRIC=accuracy or API_KEY=test.
        self._in_keys = _searches({s: v for s, v in secrets.items() if len(s) >= SHORTEST_SECRET})

    def text(self, text: str) -> str:
        return _redacted(text, self._in_text)

    def value(self, value: Any) -> Any:
        """Anything in JSON's types."""
        if isinstance(value, dict):
            return {_redacted(key, self._in_keys): self.value(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        return self.text(value) if isinstance(value, str) else value


def _searches(secrets: Mapping[str, str]) -> list[_Search]:
    forms = {form: shown for value, shown in secrets.items() for form in _forms(value)}
    return [
        _Search(max(re.split(r"[^A-Za-z0-9]", form), key=len), form, forms[form])
        for form in sorted(forms, key=len, reverse=True)
    ]


def _redacted(text: str, searches: list[_Search]) -> str:
    for sign, secret, shown in searches:
        if sign in text:
            text = shown.join(_pattern(secret).split(text))
    return _URL_PASSWORD.sub(_hide_value, text) if "://" in text else text


def _normal(name: str) -> str:
    return re.sub(r"[-.]", "_", name.upper())


def _could_be_secret(value: str) -> bool:
    try:
        is_path = Path(value).is_absolute() and Path(value).exists()
    except OSError:
        is_path = False
    return len(value) >= SHORTEST_SECRET and not is_path


def _find(text: str) -> Iterator[_Found]:
    for found in (each for way in (_URL_PASSWORD, *_BY_CONVENTION) for each in way.finditer(text)):
        if not _NO_VALUE.fullmatch(found["value"]):
            yield _Found(*found.span("value"), is_sure=True)
    for found in (each for pattern in _NAMED for each in pattern.finditer(text)):
        name, value = found["name"], found["value"]
        is_file = name.lower().endswith(("file", "path", "dir"))
        if may_be_credential(name, value) and not is_file:
            yield _Found(*found.span("value"), is_credential(name, value))
        elif value == HIDDEN:
            yield _Found(*found.span("value"), is_sure=False)


def _hide_value(found: re.Match[str]) -> str:
    return f"{found.string[found.start() : found.start('value')]}{HIDDEN}@"


def _forms(value: str) -> set[str]:
    """Output is read line by line, so each line of a long key is a secret of its own."""
    forms = {value.strip(), unquote(value).strip()} - {"", HIDDEN}
    longer = value.splitlines()
    for shift in range(3):  # in Base64, as in an Authorization header, after any other bytes
        encoded = b64encode(bytes(shift) + value.encode(errors="replace")).decode()
        longer.append(encoded[(0, 2, 3)[shift] :].rstrip("=")[:-1])
    return forms | {each.strip() for each in longer if len(each.strip()) >= SHORTEST_SECRET}


@cache
def _pattern(secret: str) -> re.Pattern[str]:
    pattern = "".join(map(_spellings, secret))
    if len(secret) < SHORTEST_WITHIN_WORDS:
        pattern = rf"(?:(?<!\w)(?<!\d\.)|(?<=%\w\w)|(?<=\\[nt])){pattern}(?![^\W_])"
    return re.compile(pattern)


def _spellings(character: str) -> str:
    """As it is, or as Python, JSON, a shell, a URL or HTML would write it."""
    if character.isascii() and character.isalnum():
        return character
    escape = r"(?:\\{1,4}(?:[nrt]|x\w\w|[uU]\w{4,8})){1,4}"
    encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    ways = [rf"\\{{0,7}}{re.escape(character)}", f"(?i:{encoded})", r"&#?\w{2,7};"]
    ways += [] if character.isascii() and character.isprintable() else [escape]
    ways += {" ": [r"\+"], "'": ["'\"'\"'", r"'\\''"]}.get(character, [])
    return f"(?:{'|'.join(reversed(ways))})"
