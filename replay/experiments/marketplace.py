"""A generated log as an ads team has it: ads that come and go, repeat users, bids and a ranker."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

from replay.arrays import Floats, Integers
from replay.categorical import draw
from replay.log.limits import BATCH_ROWS
from replay.log.study_folder import STUDY_FILE, drafts_for, refuse_existing, write_log, write_study
from replay.runtime.tasks import generator

ROWS = 300_000
ADS, PUBLISHERS, TOPICS, DAYS, SLOTS = 30, 500, 6, 28, 8
DEVICES = ("phone", "tablet", "desktop")
EPSILON = 0.2
STUDY = f"""\
# A generated log. Today's ranker shows its best score, or any candidate in {EPSILON:.0%} of rows.
title = "A generated ad marketplace"
segments = ["device"]

[log]
path = "log.parquet"
action = "ad"
outcome = "reaction"
propensity = "propensity"
candidates = "ads"
candidate_features = ["quality", "score"]
context = ["device", "age", "publisher"]
user = "user_id"
time = "time"

[revenue]
click = "bid"
hide = 0

[guardrails]
hide = "+5%"\
"""


class Requests(NamedTuple):
    table: pl.DataFrame
    chances: Floats  # rows by slots, of none, a click and a hide
    bids: Floats
    logger: Floats


class Marketplace:
    """Loud ads bid high, and draw clicks and hides. The ranker undervalues them."""

    def __init__(self, rows: int, seed: int) -> None:
        self.rows, self.rng = rows, generator(seed, "marketplace")
        rng, users = self.rng, rows // 5 + 1
        loud = rng.normal(size=ADS)
        self.click, self.hide = -3 + 0.25 * loud + rng.normal(0, 0.2, ADS), -3.8 + 0.5 * loud
        self.believed = self.click - 0.3 * loud + rng.normal(0, 0.3, ADS)
        self.by_device, self.by_age = rng.normal(0, 0.3, (3, ADS)), rng.normal(0, 0.25, ADS)
        self.topic, self.bid = rng.integers(TOPICS, size=ADS), rng.normal(0.1 * loud, 0.25)
        # Ten ads run throughout, so that every request has enough candidates.
        self.launch = np.where(np.arange(ADS) % 3, rng.uniform(-7, DAYS - 7, ADS), 0)
        self.end = self.launch + np.where(np.arange(ADS) % 3, 14, DAYS)
        self.site_topic = rng.integers(TOPICS, size=PUBLISHERS)
        self.site = rng.normal(0, 0.3, PUBLISHERS)
        self.traffic = 1 / np.arange(3, PUBLISHERS + 3)
        self.visits, self.keenness = rng.lognormal(0, 1, users), rng.normal(0, 0.4, users)
        self.age, self.device = rng.integers(18, 71, users), rng.choice(3, users, p=[0.6, 0.1, 0.3])

    def requests(self, start: int, stop: int) -> Requests:
        rng, rows = self.rng, stop - start
        day = np.arange(start, stop)[:, None] * DAYS / self.rows
        user, site = (rng.choice(len(p), rows, p=p / p.sum()) for p in (self.visits, self.traffic))
        away = (day < self.launch) | (day >= self.end)
        ads: Integers = (rng.random((rows, ADS)) + away).argsort(axis=1)[:, :SLOTS]
        bids = rng.lognormal(self.bid[ads], 0.4).round(2)
        quality = rng.normal(size=ads.shape).round(2)
        click = self.click[ads] + 0.4 * quality + (self.site[site] + self.keenness[user])[:, None]
        click += self.by_device[self.device[user, None], ads]
        click += self.by_age[ads] * (self.age[user, None] - 44) / 15
        click += 0.6 * (self.topic[ads] == self.site_topic[site, None])
        chances = softmax([0 * click, click, self.hide[ads]], axis=0)
        score = bids * np.exp(self.believed[ads] + rng.normal(0, 0.2, ads.shape))
        logger = EPSILON / SLOTS + (1 - EPSILON) * (score == score.max(axis=1, keepdims=True))
        shown = np.arange(rows), draw(logger, rng)
        table = pl.DataFrame(
            {
                "request_id": np.arange(start, stop),
                "time": np.datetime64("2025-03-03") + (day[:, 0] * 864e5).astype("m8[ms]"),
                "user_id": user,
                "device": pl.Series(DEVICES).gather(self.device[user]),
                "age": self.age[user],
                "publisher": "site " + pl.Series(site).cast(pl.String),
                **{"ads": ads, "bid": bids, "quality": quality, "score": score},
                "ad": ads[shown],
                "propensity": logger[shown],
                "reaction": pl.Series(["none", "click", "hide"]).gather(
                    draw(chances[:, *shown].T, rng)
                ),
            }
        )
        table = table.with_columns(pl.col("ads", "bid", "quality", "score").arr.to_list())
        return Requests(table, chances.transpose(1, 2, 0), bids, logger)


def write_marketplace(out: str | PathLike[str], rows: int = ROWS, seed: int = 0) -> Path:
    """The log and its study file, whose path it returns."""
    refuse_existing(folder := Path(out).expanduser())
    market, starts = Marketplace(rows, seed), range(0, rows, BATCH_ROWS)
    with drafts_for(folder) as drafts:
        write_log(drafts, (market.requests(i, min(i + BATCH_ROWS, rows)).table for i in starts))
        write_study(drafts, [STUDY])
    return folder / STUDY_FILE
