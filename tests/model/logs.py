"""Small generated logs, as users' tables."""

import numpy as np
import polars as pl
from scipy.special import softmax

import replay

ROLES = {"action": "ad", "outcome": "reaction", "propensity": "uniform"}
REVENUE = {"click": 1, "hide": -2}
ADS = np.array(["a", "b", "c"])


def true_chances(table):
    ad = table["ad"].replace_strict({"a": 0, "b": 1, "c": 2}).to_numpy()
    age, phone = table["age"].to_numpy(), (table["device"] == "phone").to_numpy()
    click = -2 + 0.02 * (ad - 1) * (age - 40) + 0.8 * phone * (ad == 0)
    return softmax(np.column_stack([0 * click, click, -3 + 0.5 * ad]), axis=1)


def ad_table(rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, rows)
    phone = rng.random(rows) < np.where(age < 40, 0.8, 0.2)
    device = np.where(phone, "phone", rng.choice(["desktop", "tablet"], rows, p=[0.9, 0.1]))
    table = pl.DataFrame({"ad": rng.choice(ADS, rows), "age": age, "device": device})
    outcome = (true_chances(table).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    return table.with_columns(reaction=np.array(["none", "click", "hide"])[outcome])


def ad_log(table=None, **keys):
    keys = ROLES | {"context": ["age", "device"], "revenue": REVENUE} | keys
    return replay.read_log(ad_table() if table is None else table, **keys)
