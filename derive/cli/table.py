"""`derive table`."""

from pathlib import Path
from typing import Annotated

import typer

from derive import limits
from derive.cli import guard
from derive.cli.options import (
    FOLDER,
    Digits,
    Directory,
    Jobs,
    Json,
    Params,
    Plot,
    Scheduler,
    parse_params,
)
from derive.errors import InvalidInput, NotComputable
from derive.grids import parse_assignments
from derive.plots.canvas import picture_format


def table(
    links: Annotated[
        list[str] | None, typer.Argument(metavar="LINK...", help="Formulas or modules.")
    ] = None,
    files: Annotated[
        list[Path] | None, typer.Option("--from", metavar="FILE", help="One link a line.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUES", help="As in p=2..12, delta=0:1:11 or delta=0.1,0.5."),
    ] = None,
    style: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="text, csv, json, latex or markdown.")
    ] = "text",
    param: Params = None,
    digits: Digits = limits.DEFAULT_DIGITS,
    plot: Plot = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    directory: Directory = FOLDER,
    as_json: Json = False,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Give up on a row after this long.")
    ] = None,
) -> None:
    """Tabulate thresholds over links and parameters."""

    def work() -> None:
        from derive import tables
        from derive.plots.thresholds import plot_table
        from derive.tables.formats import check_format

        chosen = "json" if as_json else check_format(style)
        if plot:
            picture_format(plot)
        result = tables.table(
            [*(links or ()), *(row for file in files or () for row in tables.read_links(file))],
            parse_params(param),
            sweep=parse_assignments(sweep or [], "--sweep", "p=2..12"),
            digits=digits,
            jobs=jobs,
            scheduler=scheduler,
            timeout=timeout,
            directory=directory,
        )
        print(result.render(chosen))
        failed = [row for row in result if row["error"]]
        if plot and len(failed) < len(result):
            plot_table(result, plot)
        if failed:
            causes = (f"{row.get('place') or row['link'][:60]!a}: {row['error']}" for row in failed)
            kind = InvalidInput if any(row["status"] == 2 for row in failed) else NotComputable
            raise kind("\n".join([f"{len(failed)} of {len(result)} rows failed.", *causes]))

    guard.run(work)
