"""A table of thresholds, and the formats in which it is written."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from derive import rendering
from derive.errors import InvalidInput
from derive.rendering import Math

FORMATS = ("text", "csv", "json", "latex", "markdown")
FIELDS = (
    "link", "p", "class", "trivial_dim", "trivial_basis", "easy_dim", "easy_basis", "alpha_c",
    "digits", "exact", "method", "multiplicity", "z_out", "g_out", "dg_out", "generative_exponent",
)  # fmt: skip
_CSV = (
    "class", "trivial_dim", "easy_dim", "alpha_c", "digits", "exact", "multiplicity",
    "generative_exponent", "method", "error",
)  # fmt: skip
_BRIEF = ("class", "alpha_c", "digits", "exact", "generative_exponent")


@dataclass(frozen=True, repr=False)
class Table:
    """A sequence of rows, each the JSON object of one link.

    A row also has `formula` and `params`, as they were given, and `error`, which is None
    unless the row failed.
    """

    rows: tuple[dict[str, Any], ...]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows)

    def __getitem__(self, position: int) -> dict[str, Any]:
        return self.rows[position]

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that some row was given."""
        return list(dict.fromkeys(name for row in self.rows for name in row["params"]))

    def to_json(self) -> list[dict[str, Any]]:
        """Return the list that `--json` prints."""
        return list(self.rows)

    def render(self, style: str = "text") -> str:
        """Return the table in one of FORMATS."""
        style = check_format(style)
        if style == "json":
            return json.dumps(self.to_json(), indent=2, allow_nan=False)
        if style == "latex":
            return rendering.latex_table(*self._mathematics())
        if style == "csv":
            return rendering.csv_table(*self._cells(_CSV))
        failed = any(row["error"] for row in self.rows)
        cells = self._cells(_BRIEF + ("error",) * failed)
        return (rendering.text_table if style == "text" else rendering.markdown_table)(*cells)

    def _cells(self, fields: tuple[str, ...]) -> tuple[list[str], list[list[object]]]:
        names = [name for name in self.parameters if name != "p"]
        lines = []
        for row in self.rows:
            shown = row | ({"class": "failed", "error": _cause(row)} if row["error"] else {})
            p = row["p"] or row["params"].get("p")
            link = row["formula"] if row["params"] else row["link"]
            lines.append([link, p, *map(row["params"].get, names), *map(shown.get, fields)])
        return ["link", "p", *names, *fields], lines

    def _mathematics(self) -> tuple[list[str], list[list[object]]]:
        headers, lines = self._cells(("class", "error"))
        for row, line in zip(self.rows, lines, strict=True):
            if not row["error"]:
                line[0], line[-1] = Math(row["latex"]["link"]), Math(row["latex"]["alpha_c"])
        return ["link", Math("p"), *headers[2:-1], Math(r"\alpha_c")], lines

    def __repr__(self) -> str:
        return self.render()

    def _repr_latex_(self) -> str:
        return rendering.latex_array(*self._mathematics())


def check_format(style: str) -> str:
    """Return the name in FORMATS that `style` stands for."""
    name = {"md": "markdown", "tex": "latex", "txt": "text"}.get(style.lower(), style.lower())
    if name not in FORMATS:
        raise InvalidInput(f"there is no format {style!r}. Choose from {', '.join(FORMATS)}.")
    return name


def _cause(row: dict[str, Any]) -> str:
    return row["error"].splitlines()[0]
