"""`derive amp`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from derive.cli import guard, options
from derive.cli.output import print_json
from derive.runners import amp_settings

if TYPE_CHECKING:
    from derive.runners.amp import Runs
    from derive.store import Kernel

CURVE_POINTS = 33

Seed = Annotated[int, typer.Option("--seed", metavar="N", help="The first random seed.")]
Damping = Annotated[float, typer.Option(metavar="X", help="The weight of new messages, up to 1.")]
Tolerance = Annotated[float, typer.Option(metavar="X", help="Converged below this step of W.")]
MaxIterations = Annotated[int, typer.Option(metavar="N", help="The most iterations of a start.")]
Starts = Annotated[int, typer.Option(metavar="N", help="Starts to try; the likeliest is kept.")]


def amp(
    link: options.LinkArgument,
    alpha: options.Alphas,
    d: Annotated[int, typer.Option("--d", metavar="N", help="The number of features.")] = 500,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs for each alpha.")] = 1,
    seed: Seed = 0,
    param: options.Params = None,
    damping: Damping = amp_settings.DAMPING,
    tolerance: Tolerance = amp_settings.TOLERANCE,
    max_iterations: MaxIterations = amp_settings.MAX_ITERATIONS,
    starts: Starts = 1,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    results: options.Results = None,
    plot: options.Plot = None,
    json: options.Json = False,
    history: Annotated[
        bool, typer.Option("--history", help="Print JSON with every iteration of each run.")
    ] = False,
    timeout: options.Timeout = None,
) -> None:
    """Run AMP on simulated data: a row for each alpha and seed."""

    def work() -> None:
        from derive.plots.canvas import picture_format
        from derive.runners.amp import run_amp
        from derive.store import load

        alphas = options.parse_alphas(alpha)
        if plot:
            picture_format(plot)
        kernel = load(link, options.parse_params(param))
        spread: dict[str, Any] = {"jobs": jobs, "scheduler": scheduler, "results": results}
        runs = run_amp(
            kernel,
            alphas,
            d=d,
            seeds=seeds,
            seed=seed,
            damping=damping,
            tolerance=tolerance,
            max_iterations=max_iterations,
            starts=starts,
            **spread,
        )
        if json or history:
            print_json(runs.to_json(history))
        else:
            print(runs)
        if plot:
            _plot(plot, kernel, runs, spread)

    guard.run(work, timeout)


def _plot(path: Path, kernel: "Kernel", runs: "Runs", spread: dict[str, Any]) -> None:
    """Draw the runs beside state evolution over the same range of alpha, if it can be had."""
    import warnings

    import numpy as np

    from derive.errors import BeyondLimit, DeriveWarning, NotComputable
    from derive.plots.curves import plot_curves
    from derive.runners.evolution import state_evolution

    low, high = min(run.alpha for run in runs), max(run.alpha for run in runs)
    grid = np.linspace(low, high, CURVE_POINTS if low < high else 1).tolist()
    evolution = None
    try:
        evolution = [
            row for row in state_evolution(kernel, grid, strict=False, **spread) if row.converged
        ]
    except (BeyondLimit, NotComputable) as error:
        warnings.warn(f"the plot has no state evolution: {error}", DeriveWarning, stacklevel=1)
    title = f"y = {kernel.LINK}"
    plot_curves(path, evolution=evolution, runs=runs, thresholds=[kernel.ALPHA_C], title=title)
