"""The names that a link may use. Nothing here needs SymPy, so help text can list them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable

# Functions that act on each component of a family, with their number of arguments.
ELEMENTWISE = {
    "sign": 1, "abs": 1, "step": 1, "relu": 1, "floor": 1, "ceil": 1, "clip": 3, "where": 3,
    "exp": 1, "log": 1, "sqrt": 1, "sin": 1, "cos": 1, "tanh": 1, "sinh": 1, "cosh": 1, "erf": 1,
    "sigmoid": 1, "softplus": 1, "gelu": 1, "silu": 1, "ndtr": 1, "square": 1, "he": 2,
    "bernoulli": 1,
}  # fmt: skip
# Functions that turn a family, or a list of arguments, into one number.
REDUCTIONS = ("sum", "prod", "mean", "norm", "max", "min", "argmax", "argmin")
FUNCTIONS = (*ELEMENTWISE, *REDUCTIONS)
CONSTANTS = {"pi": "pi", "e": "E"}
ALIASES = {
    "sgn": "sign", "absolute": "abs", "fabs": "abs", "heaviside": "step", "ln": "log",
    "maximum": "max", "minimum": "min", "product": "prod", "expit": "sigmoid",
    "logistic": "sigmoid", "swish": "silu", "ceiling": "ceil", "clamp": "clip", "bern": "bernoulli",
}  # fmt: skip
HELP = "Run `derive add --help` to see what a link may use."


def clean_name(name: str) -> str:
    """Return a name in lower case, with Greek letters spelt out and no subscript marks."""
    letters = []
    for character in unicodedata.normalize("NFKC", name).lower():
        title = unicodedata.name(character, "")
        if title.startswith("GREEK SMALL LETTER"):
            letters.append(title.split()[-1].lower().replace("lamda", "lambda"))
        elif character not in "_{}\\ ":
            letters.append(character)
    return "".join(letters)


def closest(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that `name` most likely misspells; swapped letters come first."""
    close = difflib.get_close_matches(name, list(known), n=5)
    return next((word for word in close if sorted(word) == sorted(name)), next(iter(close), None))


def is_reserved(name: str) -> bool:
    """Tell whether a clean name is an index, a noise or a constant."""
    return name in CONSTANTS or re.fullmatch(r"(z|xi)\d*", name) is not None
