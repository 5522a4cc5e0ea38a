"""`derive stages`."""

from derive.cli import guard, options
from derive.cli.output import print_json
from derive.limits import DEFAULT_DIGITS


def stages(
    link: options.LinkArgument,
    param: options.Params = None,
    digits: options.Digits = DEFAULT_DIGITS,
    plot: options.Plot = None,
    json: options.Json = False,
    timeout: options.Timeout = None,
) -> None:
    """Find which subspace is learned at which alpha."""

    def work() -> None:
        from derive.plots.canvas import picture_format
        from derive.plots.stages import plot_stages
        from derive.stages import find_stages

        if plot:
            picture_format(plot)
        hierarchy = find_stages(link, params=options.parse_params(param), digits=digits)
        if json:
            print_json(hierarchy.to_json())
        else:
            print(hierarchy)
        if plot:
            plot_stages(plot, hierarchy)

    guard.run(work, timeout)
