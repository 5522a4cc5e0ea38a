"""Rewriting pasted text (LaTeX, Unicode, NumPy) into plain ASCII.

Every character of the result remembers where it came from, so that an error can point
into what the user typed.
"""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from derive.language.source import Span
from derive.language.vocabulary import clean_name

_SYMBOLS = {
    "−": "-", "–": "-", "—": "-", "‐": "-", "‑": "-", "×": "*", "·": "*", "⋅": "*", "∙": "*",
    "∗": "*", "•": "*", "÷": "/", "∕": "/", "⁄": "/", "≤": "<=", "≥": ">=", "≠": "!=", "⩽": "<=",
    "⩾": ">=", "√": " sqrt ", "∣": "|", "⌊": " floor(", "⌋": ")", "⌈": " ceil(", "⌉": ")",
    "ˆ": "^", "∑": " sum", "∏": " prod", "𝟙": " step", "‘": "'", "’": "'", "“": '"', "”": '"',
}  # fmt: skip
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_FONTS = "operatorname|mathrm|mathit|mathbf|mathsf|mathtt|mathop|boldsymbol|bm|text(?:rm|it|tt|sf)?"
_END = r"(?![a-z])"

# Applied in order, to text that is already in lower case.
_REWRITES = (
    (r"\\(?:begin|end)\{(?:equation|align|math|displaymath)\*?\}", " "),
    (r"^\s*\\[\[(](.*)\\[\])]\s*$", r"\1"),
    (r"""^\s*(["'`]+)(.*)\1\s*$""", r"\2"),
    (r"^\s*\$+(.*?)\$+[\s.,;]*$", r"\1"),
    (rf"\\(?:left|right|bigg?[lr]?|displaystyle|textstyle|limits|q?quad|rm){_END}", " "),
    (r"\\[,;:! ]|~", " "),
    (r"(?:\\(?:mathbb|mathbf|mathds|mathbbm)\s*\{?[1i]\}?)_?(?=\s*(?:[\[({]|\\\{))", " step"),
    (rf"\\(?:{_FONTS})\*?\s*\{{\s*(\\?[a-z][a-z0-9 ]*?)\s*\}}", r" \1"),
    (r"\\arg\s*(?:\\| )(max|min)", r" arg\1"),
    (r"\\\{", "("),
    (r"\\\}", ")"),
    (rf"\\(?:cdot|times|ast){_END}", "*"),
    (rf"\\div{_END}", "/"),
    (rf"\\le(?:q|qslant)?{_END}", "<="),
    (rf"\\ge(?:q|qslant)?{_END}", ">="),
    (rf"\\neq?{_END}", "!="),
    (rf"\\lt{_END}", "<"),
    (rf"\\gt{_END}", ">"),
    (rf"\\[lr]?vvert{_END}|\\\|", "‖"),
    (r"(‖|\|\|)\s*z\s*\1(?:_2|_\{2\})?", " norm(z)"),
    (rf"\\(?:[lr]?vert|mid){_END}", "|"),
    (rf"\\l(floor|ceil){_END}", r" \1("),
    (rf"\\r(?:floor|ceil){_END}", ")"),
    (r"\\[dt]?frac\s*(\d)\s*(\d)", r"(\1/\2)"),
    (r"\\[dt]?frac\s*(\d)", r"\\frac{\1}"),
    (rf"\\[dt]?frac{_END}", " @"),
    (r"\\(?:var(?=epsilon|theta|phi|rho))?([a-z]+)", r" \1"),
    (r"\b(?:np|numpy|sp|sympy|scipy|math|torch|jnp)\s*\.\s*(?:(?:special|linalg)\.)?(?=[a-z])", ""),
    (r"\s*_\s*\{\s*([a-z0-9]+)\s*\}", r"_\1 "),
    (r"\s*_\s*", "_"),
    (r"^\s*(?:(?:y|[fg]\s*(?:\([^=()]*\))?)\s*(?::=|=(?!=)))+", ""),
    (r"(?<![a-z])(z|he|xi)\s+(?=\d)", r"\1"),
    (r"\*\s+\*", "**"),
    (r"([<>=!])\s+=", r"\1="),
    (r"(?<=[^\d\s.])\s*\.\s*$|\s*[;,]\s*$", ""),
)  # fmt: skip
_COMPILED = tuple((re.compile(pattern, re.DOTALL), new) for pattern, new in _REWRITES)


@dataclass(frozen=True)
class Plain:
    """Rewritten text, with the place in the original of each character."""

    original: str
    text: str
    places: tuple[tuple[int, int], ...]

    def span(self, start: int, end: int) -> Span:
        """Return the part of the original behind the characters `start` to `end`."""
        if start >= len(self.places):
            last = len(self.original.rstrip())
            return Span(self.original, last, last + 1)
        return Span(self.original, self.places[start][0], self.places[max(start, end - 1)][1])


def make_plain(text: str) -> Plain:
    """Return `text` in lower case and in the spellings that the lexer knows."""
    pieces = [_plain_character(text, position) for position in range(len(text))]
    places = tuple((at, at + 1) for at, piece in enumerate(pieces) for _ in piece)
    plain = Plain(text, "".join(pieces), places)
    for pattern, replacement in _COMPILED:
        plain = _rewrite(plain, pattern, replacement)
    return plain


def _plain_character(text: str, position: int) -> str:
    character = text[position]
    if character.isspace():
        return " "
    if character.isascii():
        # LaTeX's \Vert differs from \vert by its case alone.
        is_norm = character == "V" and re.search(r"\\[lr]?$", text[max(0, position - 2) : position])
        return "vv" if is_norm else character.lower()
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if unicodedata.category(character) == "Cf":  # Byte-order marks and zero-width spaces.
        return ""
    folded = "".join(_SYMBOLS.get(c, c) for c in unicodedata.normalize("NFKC", character))
    if character in _SUPERSCRIPTS:
        first = position == 0 or text[position - 1] not in _SUPERSCRIPTS
        last = position + 1 == len(text) or text[position + 1] not in _SUPERSCRIPTS
        return "^(" * first + folded + ")" * last
    if "/" in folded and folded[0].isdigit():
        # A vulgar fraction. After a digit it would read as a product, so it stays an error.
        return character if text[position - 1 : position].isdigit() else f"({folded})"
    if folded.isalpha() and not folded.isascii():
        following = unicodedata.normalize("NFKC", text[position + 1 : position + 2])
        return " " + clean_name(folded) + " " * following.isalpha()
    return folded.lower()


def _rewrite(plain: Plain, pattern: re.Pattern[str], replacement: str) -> Plain:
    text, done = "", 0
    places: list[tuple[int, int]] = []
    for match in pattern.finditer(plain.text):
        new = match.expand(replacement)
        text += plain.text[done : match.start()] + new
        places += plain.places[done : match.start()]
        kept = next((g for g in range(1, pattern.groups + 1) if match[g] == new), None)
        if kept is not None:
            places += plain.places[match.start(kept) : match.end(kept)]
        elif new:
            whole = plain.span(match.start(), match.end())
            places += [(whole.start, whole.end)] * len(new)
        done = match.end()
    return Plain(plain.original, text + plain.text[done:], (*places, *plain.places[done:]))
