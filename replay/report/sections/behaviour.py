"""What each policy does: the outcomes that it brings about and the arms that it shows."""

import polars as pl

from replay.formatting import exact, is_finite, percent
from replay.report.document import Section
from replay.report.tables import Cell, Table
from replay.report.view import View, basis

_MOST_ARM_COLUMNS = 8
_FAVOURITES = ("Most shown", "Second", "Third", "Fourth", "Fifth")


def outcomes(view: View) -> Section | None:
    if (shares := _ranked_shares(view, "outcomes")) is None:
        return None
    headings = {each.label: f"{each.label}\nearns {exact(each.revenue)}" for each in view.outcomes}
    return Section(
        "Outcomes",
        "The share of rows that end in each outcome. Read across for the trade that a policy "
        "makes: it can gain a good outcome and a bad one together. These shares have no "
        "intervals, so small gaps may be noise." + _about_ticks(view, shares),
        _matrix(view, shares, "outcome", headings),
    )


def arms(view: View) -> Section | None:
    if (shares := _ranked_shares(view, "arms")) is None:
        return None
    text = "The share of rows on which each policy shows each arm."
    if (total := shares["arm"].n_unique()) <= _MOST_ARM_COLUMNS:
        return Section("Arms", text + _about_ticks(view, shares), _matrix(view, shares, "arm", {}))
    text = (
        f"The arms that each policy shows most, of {total:,}, and the share of rows that each "
        "gets. result-arms.parquet has them all."
    )
    return Section("Arms", text, _favourites(view, shares))


def _ranked_shares(view: View, name: str) -> pl.DataFrame | None:
    """Each policy's shares by the method that ranks it, or failing that by the first there is."""
    if (table := view.table(name)) is None:
        return None
    ranked = [(score["policy"], score["method"]) for score in view.ranked]
    chosen: dict[str, pl.DataFrame] = {}
    for (policy, method), rows in table.group_by("policy", "method", maintain_order=True):
        if policy not in chosen or (policy, method) in ranked:
            chosen[policy] = rows
    return pl.concat(chosen.values())


def _about_ticks(view: View, shares: pl.DataFrame) -> str:
    logged = view.logger in shares["policy"]
    return " The tick on a bar is the logging policy's share." if logged else ""


def _owner(view: View, policy: str, method: str) -> Cell:
    for score in view.scores:
        if (score["policy"], score["method"]) == (policy, method) and view.record.log:
            return view.name_cell(policy, basis(score))
    return view.name_cell(policy)


def _matrix(view: View, shares: pl.DataFrame, kind: str, headings: dict[str, str]) -> Table:
    shares = shares.filter(pl.col("share").is_finite())
    tops = shares.group_by(kind, maintain_order=True).agg(pl.max("share"))
    largest: dict[str, float] = dict(tops.iter_rows())
    logged = dict(shares.filter(policy=view.logger).select(kind, "share").iter_rows())

    def cell(label: str, share: float | None) -> Cell:
        if not is_finite(share):
            return Cell()
        # Outcomes differ a hundredfold in how common they are, so each has its own scale.
        full = (largest[label] if kind == "outcome" else max(largest.values())) or 1
        tick = logged[label] / full if label in logged else None
        return Cell(percent(share), share, bar=max(share / full, 0), tick=tick)

    rows = []
    for (policy, method), own in shares.group_by("policy", "method", maintain_order=True):
        by_label = dict(own.select(kind, "share").iter_rows())
        cells = (cell(label, by_label.get(label)) for label in largest)
        rows.append([_owner(view, policy, method), *cells])
    return Table(["Policy", *(headings.get(label, label) for label in largest)], rows)


def _favourites(view: View, shares: pl.DataFrame) -> Table:
    rows = []
    for (policy, method), own in shares.group_by("policy", "method", maintain_order=True):
        top = own.fill_null(0).sort("share", descending=True, maintain_order=True)
        cells = (
            Cell(
                percent(share),
                share,
                detail=arm
                if view.wording.nouns.arm in arm.lower()
                else f"{view.wording.nouns.arm} {arm}",
                bar=min(share, 1),
            )
            if share > 0
            else Cell()
            for arm, share in top.head(len(_FAVOURITES)).select("arm", "share").iter_rows()
        )
        rows.append([_owner(view, policy, method), *cells])
    return Table(["Policy", *_FAVOURITES], rows)
