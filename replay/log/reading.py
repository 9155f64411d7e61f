"""Reads a log from a source, in two passes: a survey, then the encoding."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.checks import Check
from replay.errors import InputError, unknown
from replay.log import values
from replay.log.arms import ArmTable, read_arm_features, settle_arms
from replay.log.audit.displays import layout_of, require_consistent
from replay.log.audit.favouring import favouring_checks
from replay.log.audit.leaks import leak_checks
from replay.log.audit.notes import notes
from replay.log.audit.propensities import propensity_checks
from replay.log.components import for_learners
from replay.log.context import MOST_LEVELS, candidate_feature, category_code, choose_codes
from replay.log.displays.finding import unnamed_display_checks
from replay.log.encoder import Encoder
from replay.log.encoding import ColumnCode, Encoding
from replay.log.features import FeatureMap, per_arm_features, shared_features
from replay.log.file_rows import FileRows
from replay.log.log import Log
from replay.log.outcomes import Revenue, checked_revenue, settle_outcomes
from replay.log.payments import Payments, priced
from replay.log.problem import Problem
from replay.log.products import telling_products
from replay.log.propensity import FixedSplit, fit_logging
from replay.log.row_store import RowStore
from replay.log.settings import PROPENSITY_CHOICES, LogSettings
from replay.log.sources.displays import DisplayTable, made_up_position
from replay.log.sources.obp import from_feedback, is_feedback
from replay.log.sources.opening import decisions, open_log
from replay.log.sources.repeated import RepeatedTable
from replay.log.sources.table import Table, find_column, plain_name
from replay.log.splitting import GROUPS, is_sorted_by_result
from replay.log.survey import Survey, plausible, survey_log
from replay.log.users import find_user
from replay.validation import refusing_unknown


@refusing_unknown
def read_log(
    source: Any = None,
    *,
    action: str | None = None,
    outcome: str | Sequence[str] | None = None,
    reward: str | None = None,
    revenue: Mapping[Any, float | str] | None = None,
    propensity: str | None = None,
    context: str | Sequence[str] | None = None,
    levels: int | None = None,
    components: int | None = None,
    candidates: str | None = None,
    candidate_features: str | Sequence[str] | None = None,
    cost: str | None = None,
    position: str | None = None,
    display: str | None = None,
    slot_propensity: str | None = None,
    marginal_propensity: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    user: str | None = None,
    count: str | None = None,
    arm_features: Any = None,
    path: str | Path | None = None,
    query: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Log:
    """Read, validate and encode a log. The keywords are the keys of a study file's [log] table.

    Args:
        source: A file, glob or folder; a polars, pandas or Arrow table; or obp's feedback.
        action: The column of the arm that was shown.
        outcome: A column of labels, or 0/1 columns of which the first one set wins.
        reward: The column of what each row earned, in place of `revenue`.
        revenue: What each outcome earns: a number, a column, or a column of lists by candidate.
        propensity: The logged arm's probability: a column, uniform, by-arm, estimate or none.
        context: Columns that were known before the choice.
        levels: How many levels of a category are kept apart.
        components: How many principal components of the context the built-in learners see.
        candidates: The column that lists each row's eligible arms.
        candidate_features: Columns that list a number for each candidate.
        cost: What an arm costs to show: a column of lists by candidate, or one of `arm_features`.
        position: The column of the place in a display.
        display: The column of ids whose rows were shown together.
        slot_propensity: What a propensity column means there: conditional, marginal or joint.
        marginal_propensity: A second column, of marginal propensities.
        time: The column by which rows are put in order.
        weight: The column of sampling weights.
        user: The column of ids whose rows count as one unit, or none. By default it is found.
        count: The column of how many times each row happened.
        arm_features: A table or file with a row per arm.
        path: A file, glob or folder, in place of `source`.
        query: DuckDB SQL, which reads the source, if there is one, as the table `log`.
        header: False if a text file has none. Its columns are then column_1, column_2, ...
        encoding: That of a text file, such as "cp1252". By default, UTF-8.
    """
    keys = {k: v for k, v in locals().items() if k in LogSettings.model_fields and v is not None}
    if isinstance(source, str | Path):
        keys["path"], source = source, None
    elif is_feedback(source):
        source, keys = from_feedback(source, keys)
    arm_table = None
    if not isinstance(keys.get("arm_features"), str | Path | None):
        arm_table = keys.pop("arm_features")
    given = LogSettings.checked(keys)
    settings = given.relative_to(Path.cwd())
    amounts = checked_revenue(revenue, settings)
    from_files = source is None
    opened = open_log(source, settings)
    if settings.display and not settings.position:
        settings = settings.model_copy(update={"position": made_up_position(opened)})
    table = decisions(opened, settings)
    try:
        if settings.propensity_column:
            _require_propensity(table, settings.propensity_column)
        if settings.user is None:
            settings = settings.model_copy(update={"user": find_user(table, settings)})
        if isinstance(table, DisplayTable):
            require_consistent(table, settings)
            settings = settings.model_copy(update={"user": settings.user_column or display})
        arm_source = settings.arm_features if arm_table is None else arm_table
        log = _read(table, settings, amounts, arm_source, from_files or bool(settings.count))
    except InputError as error:
        message = _in_source_rows(str(error), table)
        named = table.name in message or not from_files
        raise InputError(message if named else f"{table.name}: {message}") from None
    if isinstance(log.stored, FileRows) and (settings.query or not from_files):
        log.stored.source = opened
    recorded = given.model_dump(exclude_defaults=True) | ({"revenue": amounts} if amounts else {})
    shown = given.path if given.path and not given.query else table.name
    return replace(log, settings=recorded, source=shown)


def _in_source_rows(message: str, table: Table) -> str:
    """A message's row number, as it was before `count` or `display` moved the rows."""
    found = re.search(r"(?<=\brow )\d+(,\d{3})*", message)
    if not (found and isinstance(table, RepeatedTable | DisplayTable)):
        return message
    row = int(table.source_rows.take(int(found[0].replace(",", "")) - 1, mode="clip")) + 1
    return f"{message[: found.start()]}{row:,}{message[found.end() :]}"


def _require_propensity(table: Table, name: str) -> None:
    try:
        find_column(name, table.columns, table.name)
    except InputError as error:
        raise InputError(f"{error} The propensity is {PROPENSITY_CHOICES}.") from None


def _has_column(table: Table, name: str) -> bool:
    return plain_name(name) in map(plain_name, table.columns)


def _price_columns(table: Table, revenue: Revenue) -> list[str]:
    named = {outcome: name for outcome, name in revenue.items() if isinstance(name, str)}
    for outcome, name in named.items():
        if not _has_column(table, name):
            raise InputError(
                f"The revenue of '{outcome}' must be a finite number or a column. "
                + unknown("column", name, table.columns)
            )
    return list(named.values())


def _read(
    table: Table,
    settings: LogSettings,
    revenue: Revenue,
    arm_source: Any,
    may_spill: bool,
) -> Log:
    prices, arm_cost = _price_columns(table, revenue), None
    if settings.cost and arm_source is not None and not _has_column(table, settings.cost):
        settings, arm_cost = settings.model_copy(update={"cost": None}), settings.cost
    survey = survey_log(table, settings, prices)
    outcomes = settle_outcomes(settings, survey, revenue)
    arms = settle_arms(survey.arm_weight, settings.action)
    of_arms = ArmTable([], None, np.zeros(len(arms)))
    if arm_source is not None:
        of_arms = read_arm_features(arm_source, settings, arms, arm_cost)
    encoding = _encoding(settings, survey, arms, of_arms.codes, table.untyped)
    encoder = Encoder(
        settings,
        encoding,
        outcomes,
        survey.rows,
        survey.slots,
        survey.day_first,
        survey.in_time_order,
        payments=Payments.of(outcomes, settings.cost, of_arms.cost, survey.sample),
    )
    sample = replace(encoder.batch(survey.sample, survey.sample_rows), table=survey.sample)
    encoder = replace(encoder, scattered=survey.rows > GROUPS and is_sorted_by_result(sample))
    shown = np.array([survey.arm_weight[arm] for arm in arms], float)
    if settings.propensity == "uniform":
        encoder = replace(encoder, logging=FixedSplit(np.full(len(arms), 1 / len(arms))))
    elif settings.propensity == "by-arm":
        encoder = replace(encoder, logging=FixedSplit(shown / shown.sum()))
    elif settings.propensity == "estimate":
        encoder = replace(encoder, logging=fit_logging(sample, len(arms)))
    if payments := encoder.payments:
        payments = payments.judged(survey.sample, encoder.batch(survey.sample, survey.sample_rows))
        encoding = encoding.model_copy(update={"prices": payments.price_columns})
        encoder = replace(encoder, encoding=encoding, payments=payments)
    rows = encoder.encode(table, may_spill)
    layout = None
    if isinstance(table, DisplayTable):
        layout = layout_of(table, settings, encoding, rows.batches)
    leaks = leak_checks(encoder, sample)
    checks = [*notes(encoder), *leaks.values(), *(payments.notes if payments else ())]
    if len(encoding.positions) > 1 and not layout:
        checks += unnamed_display_checks(table, rows)
    if encoding.context_columns and not leaks:
        checks.append(Check("leak", "pass", "No context column gives the outcome away."))
    checks += propensity_checks(encoder, rows.batches, sample, leaks, shown / shown.sum())

    if encoder.logging and encoding.slot_columns:
        checks += favouring_checks(encoding, encoder.batch(survey.sample, survey.sample_rows))

    width = len(encoding.features)
    typical = float(np.sqrt(_squared_lengths(sample.context).mean(dtype=np.float64)))
    scale = 1 / typical if typical else 1.0
    if of_arms.features is None:
        features = per_arm_features(len(arms), width, scale)
    else:
        telling = telling_products(of_arms.features, sample)
        features = shared_features(of_arms.features, width, scale, telling)
    amounts = [*outcomes.revenue, *(plausible(survey.extreme_rewards) if settings.reward else ())]
    problem = Problem(
        arms=tuple(arms),
        outcomes=tuple(outcomes.names),
        revenue=outcomes.revenue,
        features=features,
        context_names=tuple(feature.name for feature in encoding.features),
        feature_norm=_feature_norm(features, rows),
        reward_range=(float(min(amounts)), float(max(amounts))),
        has_outcomes=bool(settings.outcome),
        candidate_names=tuple(feature.name for feature in encoding.candidate_features),
        components=for_learners(
            sample.context, survey.rows, len(arms), len(outcomes.names), settings.components
        ),
    )
    problem = priced(problem, payments, bool(settings.reward), rows.batches)
    kind: Any = "column" if settings.propensity_column else settings.propensity
    return Log(
        problem,
        FileRows(encoder, rows) if may_spill else rows,
        propensity_kind=kind,
        positions=tuple(encoding.positions),
        timed=bool(settings.time),
        checks=tuple(checks),
        encoding=encoding,
        user=settings.user_column,
        layout=layout,
    )


def _encoding(
    settings: LogSettings, survey: Survey, arms: list[str], arm_codes: list[ColumnCode], text: bool
) -> Encoding:
    names = [name for name in dict.fromkeys(settings.context) if name != settings.position]
    levels = settings.levels or MOST_LEVELS
    codes = choose_codes([survey.sample[name] for name in names], survey.sample_rows, text, levels)
    if settings.position:
        codes.append(category_code(survey.sample[settings.position], levels))
    listed = (
        candidate_feature(survey.sample[n]) for n in dict.fromkeys(settings.candidate_features)
    )
    return Encoding(
        action=settings.action,
        arms=arms,
        context=codes,
        candidates=settings.candidates,
        position=settings.position,
        positions=values.in_canonical_order(survey.positions),
        arm_features=arm_codes,
        candidate_features=[feature for feature in listed if feature],
    )


def _squared_lengths(context: Floats) -> Floats:
    return np.einsum("ij,ij->i", context, context)


def _feature_norm(features: FeatureMap, rows: RowStore) -> float:
    """The largest |x|, over every row and arm."""
    longest = max(float(_squared_lengths(batch.context).max()) for batch in rows.batches())
    longest *= features.context_scale**2 * (1 + 1e-6)  # the margin covers float32 rounding
    if not features.shared:
        return float(np.sqrt(1 + longest))
    squares = features.arm_features[:, features.arm_column] ** 2
    alone, with_context = (squares[:, features.z_column == z].sum(axis=1) for z in (0, 1))
    return float(np.sqrt((alone + with_context * longest).max()))
