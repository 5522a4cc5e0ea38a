"""`derive se`."""

from typing import Annotated

import typer

from derive.cli import guard, options
from derive.cli.output import print_json
from derive.errors import NotComputable

Init = Annotated[
    str,
    typer.Option(
        metavar="uninformed|informed|optimal",
        help="Start from nothing or from the truth, or keep the better of the two.",
    ),
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="X", help="The error to aim for: 1e-6 up to p = 2, 1e-3 beyond."),
]
MaxIterations = Annotated[int, typer.Option(metavar="N", help="The most passes for one alpha.")]
Trajectory = Annotated[
    bool, typer.Option("--trajectory", help="Print JSON with the overlap at every iteration.")
]


def se(
    link: options.LinkArgument,
    alpha: options.Alphas,
    init: Init = "uninformed",
    param: options.Params = None,
    tolerance: Tolerance = None,
    max_iterations: MaxIterations = 300,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    results: options.Results = None,
    plot: options.Plot = None,
    json: options.Json = False,
    trajectory: Trajectory = False,
    timeout: options.Timeout = None,
) -> None:
    """Solve state evolution: a row for each alpha."""

    def work() -> None:
        from derive.plots.canvas import picture_format
        from derive.plots.curves import plot_curves
        from derive.runners.evolution import state_evolution
        from derive.store import load

        alphas = options.parse_alphas(alpha)
        if plot:
            picture_format(plot)
        kernel = load(link, options.parse_params(param))
        curve = state_evolution(
            kernel,
            alphas,
            init=init,
            tolerance=tolerance,
            max_iterations=max_iterations,
            strict=False,
            jobs=jobs,
            scheduler=scheduler,
            results=results,
        )
        if json or trajectory:
            print_json(curve.to_json(trajectory))
        else:
            print(curve)
        settled = [row for row in curve if row.converged]
        if plot and settled:
            title = f"y = {kernel.LINK}"
            plot_curves(plot, evolution=settled, thresholds=[kernel.ALPHA_C], title=title)
        if stuck := len(curve) - len(settled):
            raise NotComputable(
                f"{stuck} of {len(curve)} rows did not converge. Try a larger --max-iterations."
            )

    guard.run(work, timeout)
