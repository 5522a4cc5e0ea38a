"""Making and saving figures, without a screen and without Matplotlib's global state."""

from __future__ import annotations

import io
from pathlib import Path
from typing import TYPE_CHECKING

from derive.errors import InvalidInput
from derive.files import PathLike, write_atomic

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = ("png", "pdf", "svg", "eps", "jpg", "jpeg")


def new_figure(panels: int = 1, title: str | None = None) -> tuple[Figure, list[Axes]]:
    """Return a figure with `panels` side by side. The title is shown as plain text."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(1.2 + 4.2 * panels, 3.9), layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25, linewidth=0.5)
    if title:
        figure.suptitle(title if len(title) < 90 else title[:87] + "...", parse_math=False)
    return figure, axes


def picture_format(path: PathLike) -> str:
    """Return the format that the name `path` asks for; call it before any long work."""
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in _FORMATS:
        endings = ", ".join(f".{name}" for name in _FORMATS)
        raise InvalidInput(f"cannot tell a picture format from {path}. End it in one of {endings}.")
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write `figure` to `path`, whole or not at all."""
    picture = io.BytesIO()
    figure.savefig(picture, format=picture_format(path), dpi=140)
    write_atomic(path, picture.getvalue())
