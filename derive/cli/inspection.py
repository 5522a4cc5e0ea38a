"""`derive check` and `derive plot`."""

from pathlib import Path
from typing import Annotated

import typer

from derive.cli import guard
from derive.cli.options import FOLDER, Directory, Json, LinkArgument, Params, Timeout, parse_params
from derive.cli.output import print_json
from derive.errors import CheckFailed


def check(
    link: LinkArgument,
    param: Params = None,
    samples: Annotated[
        int | None,
        typer.Option(metavar="N", help="Samples for each test; set by cost if not given."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed of the simulation.")] = 0,
    directory: Directory = FOLDER,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Test a module against simulation and the identities of a channel."""

    def work() -> None:
        from derive import checks

        params = parse_params(param)
        result = checks.check(link, params, samples=samples, seed=seed, directory=directory)
        failed = sum(not finding.passed for finding in result.findings)
        if as_json:
            print_json(result.to_json())
        else:
            print(f"{result}\n\n{len(result.findings) - failed} passed, {failed} failed")
        if failed:
            raise CheckFailed(
                f"the module of {result.link} failed {failed} of its checks. Do not rely on it.\n"
                "If it was edited, `derive regen --force` remakes it."
            )

    guard.run(work, timeout)


def plot(
    link: LinkArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .pdf or .svg to write.")],
    param: Params = None,
    directory: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="The folder of generated modules.")
    ] = FOLDER,
    as_json: Json = False,
    timeout: Timeout = None,
) -> None:
    """Draw Z_out, g_out and dg_out at the origin against y."""

    def work() -> None:
        from derive.plots import origin

        origin.plot(link, out, parse_params(param), directory=directory)
        if as_json:
            print_json({"plot": str(out)})
        else:
            print(f"Wrote {out}")

    guard.run(work, timeout)
