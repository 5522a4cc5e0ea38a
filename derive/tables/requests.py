"""The rows that a table is asked for: links, a file of links, and sweeps."""

from __future__ import annotations

import codecs
import csv
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from derive import limits
from derive.errors import BeyondLimit, DeriveError, InvalidInput
from derive.files import PathLike
from derive.grids import expand_grid, parse_assignments
from derive.language.parameters import read_parameters
from derive.language.reading import parameters_used
from derive.language.vocabulary import clean_name
from derive.store.folder import locate

Sweeps = Mapping[str, str | Iterable[object]]


@dataclass(frozen=True)
class Request:
    """One row: a link as it was typed, with its parameters. `place` is its line in a file."""

    link: str
    params: Mapping[str, str] = field(default_factory=dict)
    place: str | None = None


def read_links(path: PathLike) -> list[Request]:
    """Read a file with one link a line; `-` is standard input.

    A # starts a comment, and `--param NAME=VALUE` after a link holds for that line.
    """
    name = str(path).strip()
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror}. Check the path.") from None
    lines = [(n, _clean(line)) for n, line in enumerate(_decode(data, name).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line]
    if lines and lines[0][1].lower() in ("link", "links"):  # A spreadsheet's heading.
        del lines[0]
    if not lines:
        raise InvalidInput(f"{name} holds no link. Write one a line, such as sign(z1*z2).")
    return [_request(line, f"{name}, line {number}") for number, line in lines]


def _decode(data: bytes, name: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    if b"\0" in data:
        raise InvalidInput(f"{name} is not a text file. Save it as UTF-8, one link a line.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _clean(line: str) -> str:
    """Drop a comment, and what a spreadsheet adds around a lone column."""
    line = line.replace("\ufeff", "").partition("#")[0].strip().rstrip(",;\t\x1a ")
    is_quoted = re.fullmatch(r'"([^"]|"")*"', line)
    return next(csv.reader([line]))[0].strip() if is_quoted else line


def _request(line: str, place: str) -> Request:
    link, *options = re.split(r"\s+--param[\s=]+", line)
    try:
        return Request(link, parse_assignments(options, "--param", "p=3"), place)
    except InvalidInput:
        return Request(line, {}, place)  # Its row will say where it cannot be read.


def expand(
    requests: Sequence[Request], params: Mapping[str, object], sweeps: Sweeps, directory: PathLike
) -> list[Request]:
    """Return a row for each link and each combination of the swept parameters that it uses."""
    read_parameters(params)
    choices = {clean_name(name): [str(value)] for name, value in params.items()}
    for name, values in sweeps.items():
        if clean_name(name) in choices:
            raise InvalidInput(f"'{name}' is both swept and fixed. Give it once.")
        listed = expand_grid(values, name) if isinstance(values, str) else list(map(str, values))
        if not listed:
            raise InvalidInput(f"the sweep over '{name}' has no values.")
        choices[clean_name(name)] = listed
    uses = [_used(request, choices, directory) for request in requests]
    for name in choices:
        if not any(name in used for used in uses):
            raise InvalidInput(f"no link has a parameter '{name}'. Check its spelling.")
    if sum(math.prod(len(choices[name]) for name in used) for used in uses) > limits.ROWS:
        raise BeyondLimit(f"the table has more than the limit of {limits.ROWS:,} rows.")
    return [
        Request(
            request.link, {**dict(zip(used, values, strict=True)), **request.params}, request.place
        )
        for request, used in zip(requests, uses, strict=True)
        for values in product(*(choices[name] for name in used))
    ]


def _used(request: Request, names: Iterable[str], directory: PathLike) -> list[str]:
    """Return those of `names` that the link takes from the table, not from its own line."""
    own = set(map(clean_name, request.params))
    try:
        if locate(request.link, directory):
            return []
        used = parameters_used(request.link, dict.fromkeys({*names, *own}, 1))
    except DeriveError:
        used = set(names)  # The row reports the error.
    return [name for name in names if name in used - own]
