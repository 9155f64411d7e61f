"""The `replay` command. Each subcommand is the function of its name in the module of its name.

Those modules import the rest of the package inside their functions, which keeps `--help` quick.
"""

import sys
from importlib import import_module
from typing import Annotated

import typer

import replay
from replay.errors import InputError
from replay.runtime.stopping import stopping_on_signals

COMMANDS = (
    "demo",
    "inspect",
    "run",
    "train",
    "choose",
    "plan",
    "report",
    "policies",
    "fit",
    "generate",
    "tune",
    "convert",
    "reproduce",
    "calibrate",
)

app = typer.Typer(
    help="Which bandit policy to ship, how much more it would earn, and how sure that is.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"mnl-replay {replay.__version__}")
        raise typer.Exit


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"replay.cli.{_name}"), _name))


def main(arguments: list[str] | None = None) -> None:
    try:
        with stopping_on_signals():
            app(arguments, prog_name="replay")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
