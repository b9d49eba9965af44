"""URLs as settings hold them: each secret is a `${NAME}`, which is filled in only to connect."""

import os
import re
from collections.abc import Callable
from typing import TypeGuard
from urllib.parse import quote, unquote

from forecast_pipeline.errors import UserError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"([a-z]\w+::)*[a-z][\w+.-]+://", re.IGNORECASE)  # one letter would be a Windows drive
# A pasted password may hold any character, even / or @. A port before a path is no password.
_PASSWORD = re.compile(r"://[^:/\[]*:(?!(?:\d+|\$\{\w+\})/)(.+?)@(?![^/?]*@)", re.DOTALL)
_PARAMETER = re.compile(
    r"(?:^|[?&;\s])(?:[\w-]*(?:password|passwd|pwd|secret|token|signature|(?:api|access|account)[-_]?key)|sig|key)"
    r"=([^&;\s]+)",
    re.IGNORECASE,
)
_SQLITE = re.compile(r"(sqlite[\w+]*:///)(?!\$\{|:memory:|file:)([^?]+)(.*)", re.DOTALL)


def is_url(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_URL.match(value))


def refuse_secrets(address: object, what: str = "The URL") -> None:
    """Settings go into TOML files, models and run history, so none may hold a secret even for one run."""
    if not all(_VARIABLE.fullmatch(secret) for secret in _secrets(str(address))):
        raise UserError(
            f"{what} holds a password or a token, which would be stored. Put that in an environment "
            "variable and write ${NAME} in its place, as in postgresql://user:${DB_PASSWORD}@host/name."
        )


def expanded(address: str) -> str:
    """A password or a parameter is escaped for its place. Anything else, such as a whole URL, is not."""

    def value(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise UserError(f"{shown(address)} needs the environment variable {variable[1]}. Set it.")
        before, after = address[: variable.start()], address[variable.end() :]
        escaped = before.endswith("=") or re.match(r"[^/]*@", after)
        return quote(os.environ[variable[1]], safe="") if escaped else os.environ[variable[1]]

    return _VARIABLE.sub(value, address)


def shown(address: str) -> str:
    """Without its user and its parameters."""
    return re.sub(r"(?<=://)[^/]*@", "", address).partition("?")[0]


def scrubbed(message: str, address: str) -> str:
    """A driver's message, without the URLs that it quotes and anything that came from the environment."""
    values = [os.environ.get(name, "") for name in _VARIABLE.findall(address)]
    hidden = {*values, *(secret for value in values for secret in _secrets(value))}
    # A parser that splits a password at an unescaped character takes its pieces for a host or a port.
    hidden |= {piece for secret in hidden if "://" not in secret for piece in re.split("[@:/?#]", secret)}
    hidden |= {form for text in hidden for form in (unquote(text), quote(text, safe=""), repr(text)[1:-1])}
    for secret in sorted(filter(None, hidden), key=len, reverse=True):
        # A short one would also be found inside ordinary words, and be given away by them.
        message = re.sub(
            re.escape(secret) if len(secret) > 5 else rf"\b{re.escape(secret)}\b", "***", message
        )
    return re.sub(r"[\w+]+://[^\s'\"]+", "the URL", message)


def sqlite_file(database: object) -> str | None:
    return unquote(found[2]) if (found := _SQLITE.fullmatch(str(database))) else None


def with_sqlite_file(database: str, move: Callable[[str], object]) -> str:
    """The same URL, with another path if it names a SQLite file."""
    if not (found := _SQLITE.fullmatch(database)):
        return database
    path = re.sub("[%?]", lambda sign: quote(sign[0]), str(move(unquote(found[2]))))
    return found[1] + path + found[3]


def _secrets(address: str) -> list[str]:
    decoded = re.findall(_PARAMETER, unquote(address)) if "odbc_connect=" in address else []
    return [*_PASSWORD.findall(address), *_PARAMETER.findall(address), *decoded]
