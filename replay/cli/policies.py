"""replay policies"""

from typing import Annotated

import typer


def policies(
    name: Annotated[
        str | None, typer.Argument(help="One policy, to describe it and its settings.")
    ] = None,
) -> None:
    """List the built-in policies, or describe one."""
    from replay.policies.catalogue import description, overview

    typer.echo(overview() if name is None else description(name))
