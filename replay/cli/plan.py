"""replay plan"""

from typing import Annotated, Any

from typer import Option

from replay.cli import options


@options.with_log_flags()
def plan(
    source: options.Source,
    lift: Annotated[str, Option(metavar="5%", help="The least lift worth detecting.")] = "5%",
    explore: Annotated[
        list[str] | None, Option(metavar="0.02,0.05,0.1", help="Rates to compare.")
    ] = None,
    rows_per_day: Annotated[float | None, Option(metavar="N", help="[default: the log's]")] = None,
    json: Annotated[bool, Option("--json", help="Print the table as JSON.")] = False,
    **flags: Any,
) -> None:
    """Say how many rows would show a lift, and what the exploring would cost."""
    study = options.study_from(source, flags)

    from replay.formatting import count, percent
    from replay.report.tables import Cell, table_of
    from replay.report.terminal import say, show_table
    from replay.study import planning

    rates = options.split(explore) or planning.EXPLORE
    table = planning.plan(study.read_log(), lift, rates, rows_per_day)
    if json:
        print(table.write_json())
        return
    rows = [
        {"Explore": percent(each["explore"]), "Rows": each["rows"]}
        | {"Days": Cell(count(each["days"]), each["days"]) if "days" in each else None}
        | {"Revenue given up": each["cost"]}
        for each in table.to_dicts()
    ]
    say(f"To show a lift of {lift} four times in five:", "bold")
    show_table(table_of(rows))
    say("This is for one frozen policy that never agrees with today's choices.", "dim")
    say(
        "It takes about as many random choices at any rate, so exploring more mostly saves time.",
        "dim",
    )
