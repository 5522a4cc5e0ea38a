"""Overlaps and errors: state evolution as lines, AMP as points, thresholds as marks."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.errors import InvalidInput
from derive.files import PathLike
from derive.plots.canvas import new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from derive.runners.amp import Run

SAME_CURVE = 5e-3
"""Entries of the overlap whose state evolutions differ by less are drawn as one, their mean."""

COLOURS = ("tab:blue", "tab:red", "tab:green", "tab:orange", "tab:purple", "tab:brown", "tab:cyan")
ALPHA = r"$\alpha = n/d$"


def plot_curves(
    path: PathLike,
    *,
    evolution: Sequence[Any] | None = None,
    runs: Sequence[Run] | None = None,
    thresholds: Iterable[float] = (),
    title: str = "",
) -> None:
    """Draw the overlaps and the generalisation error against alpha, and save the picture.

    `evolution` is a result of `state_evolution` and `runs` one of `run_amp`; either may be left
    out. A point is a mean over all seeds, failed ones too, and its bar is the standard error.
    """
    rows, runs, thresholds = _by_alpha(evolution or ()), runs or (), tuple(thresholds)
    if not rows and not runs:
        raise InvalidInput("there is nothing to plot: give evolution, runs or both")
    figure, (overlaps, errors) = new_figure(2, title)
    draw_overlaps(overlaps, rows, runs)
    _draw_errors(errors, rows, runs)
    for axes in (overlaps, errors):
        mark_thresholds(axes, thresholds)
    save_figure(figure, path)


def plot_history(
    path: PathLike,
    run: Run,
    errors: Sequence[float | None],
    *,
    fixed_point: Any = None,
    title: str = "",
) -> None:
    """Draw one run's overlaps and generalisation `errors` against the iteration, and save them.

    `fixed_point` is the row of state evolution at the run's alpha, drawn as dotted levels.
    """
    history = np.asarray(run.history.overlap)
    iterations = np.arange(1, len(history) + 1)
    rows = [] if fixed_point is None else [fixed_point]
    figure, (left, right) = new_figure(2, title)
    for entries in _entry_groups(rows, len(run.overlap)):
        curve = [entries.mean(overlap) for overlap in history]
        left.plot(iterations, curve, color=entries.colour, label=entries.label)
        for row in rows:
            left.axhline(entries.mean(row.overlap), color=entries.colour, linestyle=":")
    right.plot(iterations, [_finite(error) for error in errors], color="black", label="AMP")
    for row in rows:
        right.axhline(_finite(row.gen_error), color="black", linestyle=":", label="state evolution")
    left.set(xlabel="iteration", ylabel="overlap")
    right.set(xlabel="iteration", ylabel="generalisation error", ylim=(0, None))
    left.legend()
    right.legend()
    save_figure(figure, path)


def draw_overlaps(axes: Axes, evolution: Sequence[Any], runs: Sequence[Run] = ()) -> None:
    """Draw the entries of the overlap against alpha, one colour for each distinct curve."""
    rows = _by_alpha(evolution)
    for entries in _entry_groups(rows, len((rows or runs)[0].overlap)):
        _draw_line(axes, rows, entries.of, color=entries.colour, label=entries.label)
        _draw_points(axes, runs, entries.of, entries.colour, None if rows else entries.label)
    axes.set(xlabel=ALPHA, ylabel="overlap")
    axes.legend(fontsize=8)


def mark_thresholds(axes: Axes, thresholds: Iterable[float]) -> None:
    """Mark each threshold that lies in view with a dotted line and its value."""
    low, high = axes.get_xlim()
    for threshold in thresholds:
        if threshold > 0 and low <= threshold <= high:
            axes.axvline(threshold, color="0.4", linestyle=":", linewidth=1)
            where = axes.get_xaxis_transform()
            axes.plot(threshold, 1, "v", color="black", ms=4, transform=where, clip_on=False)
            axes.text(threshold, 1.02, f"{threshold:.4g}", ha="center", size=8, transform=where)


@dataclass(frozen=True)
class _Entries:
    """Entries of the overlap that are drawn as one curve."""

    places: Sequence[tuple[int, int]]
    label: str
    colour: str

    def mean(self, overlap: Any) -> float:
        return float(np.mean([overlap[i][j] for i, j in self.places]))

    def of(self, row: Any) -> float:
        return self.mean(row.overlap)


def _entry_groups(rows: Sequence[Any], p: int) -> list[_Entries]:
    """Diagonal entries by their curves, then off-diagonal ones; those that stay 0 are black."""
    curves = np.reshape([row.overlap for row in rows], (-1, p, p))
    diagonal = [(i, i) for i in range(p)]
    others = [(i, j) for i in range(p) for j in range(p) if i != j]
    zero = [(i, j) for i, j in others if np.all(np.abs(curves[:, i, j]) < SAME_CURVE)]
    groups = _equal_curves(curves, diagonal) if rows else [[place] for place in diagonal]
    groups += _equal_curves(curves, [place for place in others if place not in zero])
    entries = [
        _Entries(group, _label(group, p), COLOURS[index % len(COLOURS)])
        for index, group in enumerate(groups)
    ]
    name = "off-diagonal" if zero == others else "other entries"
    return [*entries, _Entries(zero, name, "black")] if zero else entries


def _equal_curves(curves: np.ndarray, places: list[tuple[int, int]]) -> list[list[tuple[int, int]]]:
    groups: list[list[tuple[int, int]]] = []
    for i, j in places:
        for group in groups:
            if np.all(np.abs(curves[:, i, j] - curves[:, *group[0]]) < SAME_CURVE):
                group.append((i, j))
                break
        else:
            groups.append([(i, j)])
    return groups


def _label(places: list[tuple[int, int]], p: int) -> str:
    comma = "," if p > 9 else ""
    names = [f"M_{{{i + 1}{comma}{j + 1}}}" for i, j in places if i <= j or (j, i) not in places]
    return "$" + r",\ ".join(names if len(names) <= 3 else [*names[:2], r"\ldots"]) + "$"


def _draw_errors(axes: Axes, rows: Sequence[Any], runs: Sequence[Run]) -> None:
    def bayes(row: Any) -> float:
        return _finite(row.gen_error)

    def plugin(row: Any) -> float:
        return _finite(getattr(row, "gen_error_plugin", None))

    axes.set(xlabel=ALPHA, ylabel="generalisation error")
    if all(math.isnan(bayes(row)) for row in (*rows, *runs)):
        note = "the labels have heavy tails:\nthe squared error is not finite"
        axes.text(0.5, 0.5, note, ha="center", transform=axes.transAxes)
        return
    sizes = ", ".join(map(str, sorted({run.d for run in runs})))
    _draw_line(axes, rows, bayes, color="black", label="state evolution, Bayes")
    _draw_line(axes, rows, plugin, color="0.55", ls="--", label="state evolution, plug-in")
    _draw_points(axes, runs, bayes, "black", f"AMP at d = {sizes}, Bayes")
    _draw_points(axes, runs, plugin, "0.55", f"AMP at d = {sizes}, plug-in")
    axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    axes.legend()


def _draw_line(
    axes: Axes, rows: Sequence[Any], value: Callable[[Any], float], **style: Any
) -> None:
    values = [value(row) for row in rows]
    if not np.isnan(values).all():
        marker = "_" if len(rows) == 1 else ""
        axes.plot([row.alpha for row in rows], values, marker=marker, markersize=20, **style)


def _draw_points(
    axes: Axes, runs: Sequence[Run], value: Callable[[Any], float], colour: str, label: str | None
) -> None:
    samples = defaultdict(list)
    for run in runs:
        if not math.isnan(value(run)):
            samples[run.alpha].append(value(run))
    if samples:
        means = [np.mean(sample) for sample in samples.values()]
        bars = [np.std(sample) / math.sqrt(max(len(sample) - 1, 1)) for sample in samples.values()]
        axes.errorbar(
            list(samples), means, bars, fmt="o", color=colour, ms=3.5, capsize=3, label=label
        )


def _by_alpha(rows: Iterable[Any]) -> list[Any]:
    return sorted(rows, key=lambda row: row.alpha)


def _finite(value: float | None) -> float:
    """The value, or NaN, which Matplotlib leaves out."""
    return value if value is not None and math.isfinite(value) else math.nan
