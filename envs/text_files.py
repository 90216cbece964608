"""Text and TOML as people type, paste and save them, and the line on which a key stands."""

import json
import re
import tomllib
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envs.errors import InputError

MAX_BYTES = 30_000_000
"""Enough for the largest height map, which a run also stores in its world."""
_MOST_LINES_SEARCHED = 500
_STRING_OR_COMMENT = re.compile(
    r"""(
        "{3}(?s:.*?)"{3} | '{3}(?s:.*?)'{3}
        | "(?:\\.|[^"\\\n])*" | '[^'\n]*'
        | ["“”„][^"“”\n]*["“”] | ['‘’][^'‘’\n]*['‘’]
        | \#.*
    )""",
    re.VERBOSE,
)
_QUOTES = dict.fromkeys("“”„", '"') | dict.fromkeys("‘’", "'")
_SLIPS = {
    r"(?m)^[ \t]*```\w*[ \t]*$": "",  # The fence around a block that was copied from Markdown.
    "[\u200b-\u200f\u2060\ufeff\x1a]": "",  # Invisible marks.
    "[\u2010-\u2013\u2212]": "-",
    r"(?<=[\s=\[,])([+-]?)\.(?=\d)": r"\g<1>0.",
    r"(?<=\d)\.(?=[\s,\]}]|$)": ".0",
    r"\b(True|TRUE)\b(?![ \t]*[=.])": "true",
    r"\b(False|FALSE)\b(?![ \t]*[=.])": "false",
}
_ADVICE = {
    r'"[^"]*\\': "write a path with / or in single quotes",
    r"=\s*[+-]?[\d.]+[,' ]\d": "write a number as 1500.25, with a point and no separators",
    r"=\s*[+-]?[\d.]+\s*(?![eE][+-]?\d)[^\d\s.,#]": "write a number alone, in SI units",
    r"=\s*\(": "write a list in square brackets",
    r"=\s*(#|$)": "give the key a value, or leave it out",
    r"=[\s\[]*(?!true|false)[^\W\d]": "put text in quotes",
}


def read_text(path: Path) -> str:
    """Unicode, or else what an older editor on Windows saves. Every line ends in a newline."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r*\n|\r", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    text = _as_meant(read_text(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {_explain(error, text)}") from error


def find_line(path: Path, keys: Sequence[int | str]) -> tuple[int, Any] | None:
    """The line that sets the longest leading part of these nested keys, and the value it sets."""
    lines = _as_meant(read_text(path)).split("\n")
    found = None
    deepest = 0
    statement_start = 1
    # tomllib keeps no positions, so ever more of the file is read until the key appears.
    for count in range(1, min(len(lines), _MOST_LINES_SEARCHED) + 1):
        try:
            values = tomllib.loads("\n".join(lines[:count]))
        except ValueError:  # It ends within a list.
            continue
        depth, value = _follow(values, keys)
        if depth > deepest:
            deepest = depth
            found = statement_start, value
        statement_start = count + 1
    return found


def _follow(value: Any, keys: Sequence[int | str]) -> tuple[int, Any]:
    """How many of the keys lead on, and to what."""
    for depth, key in enumerate(keys):
        in_table = isinstance(value, dict) and key in value
        in_list = isinstance(value, list) and key in range(len(value))
        if not (in_table or in_list):
            return depth, value
        value = value[key]
    return len(keys), value


def _as_meant(text: str) -> str:
    """Mend the slips that can mean only one thing. Valid TOML and what is in quotes stay as is."""
    try:
        tomllib.loads(text)
    except (ValueError, RecursionError):
        pieces = _STRING_OR_COMMENT.split(text)
        pieces[::2] = map(_mend_syntax, pieces[::2])
        pieces[1::2] = map(_straighten_quotes, pieces[1::2])
        return "".join(pieces)
    return text


def _mend_syntax(piece: str) -> str:
    # No-break spaces and full-width characters become plain. So would 10⁶, as 106.
    piece = re.sub(
        "[^\\S\n]|[\uff01-\uff5e]", lambda match: unicodedata.normalize("NFKC", match[0]), piece
    )
    for slip, meant in _SLIPS.items():
        piece = re.sub(slip, meant, piece)
    return piece


def _straighten_quotes(piece: str) -> str:
    if piece.startswith("#"):
        return piece
    return _QUOTES.get(piece[0], piece[0]) + piece[1:-1] + _QUOTES.get(piece[-1], piece[-1])


def _explain(error: Exception, text: str) -> str:
    """tomllib's reason, with the line that it is about and the usual remedy."""
    lines = text.rstrip().split("\n")
    reason, _, place = str(error).partition(" (at ")
    numbered = re.match(r"line (\d+)", place)
    number = min(int(numbered[1]), len(lines)) if numbered else len(lines)
    line = lines[number - 1].strip()[:80]
    if reason.startswith(("Cannot overwrite", "Cannot declare")):
        reason = "this key or table is given twice"
    elif not numbered and reason == "Invalid value" and not line.endswith("="):
        reason = "the file ends before a list is closed"
    else:
        reason = next((fix for slip, fix in _ADVICE.items() if re.search(slip, line)), reason)
    return f"line {number}, {line!r}: {reason}"
