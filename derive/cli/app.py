"""The `derive` command."""

import io
import re
import sys
from typing import Annotated

import typer

from derive.cli import amp, fit, inspection, modules, se, stages, table
from derive.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command(epilog=modules.LANGUAGE)(modules.add)
app.command(epilog=modules.LANGUAGE)(modules.show)
app.command("list")(modules.list_modules)
for command in (
    modules.remove,
    modules.regen,
    inspection.check,
    inspection.plot,
    table.table,
    se.se,
    stages.stages,
    amp.amp,
    fit.fit,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"derive {VERSION}")
        raise typer.Exit


@app.callback()
def derive(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Output channels, thresholds and AMP for Gaussian multi-index models y = g(Wx).

    Start with: derive add "sign(z1*z2)"
    """


def protect_minus(arguments: list[str]) -> list[str]:
    """Keep a link such as -z1**2 from being read as an option, by a space in front."""
    option = re.compile(r"-h|--|--[a-z][a-z-]*(=.*)?", re.DOTALL)
    return [f" {a}" if a.startswith("-") and not option.fullmatch(a) else a for a in arguments]


def main() -> None:
    """Run the command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(protect_minus(sys.argv[1:]), prog_name="derive")
