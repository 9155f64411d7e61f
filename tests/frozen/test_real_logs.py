import re

import numpy as np
import polars as pl
import pytest

from replay import read_log
from replay.diagnostics.health import log_health
from tests.frozen.logs import score


def open_bandit(data, logger, campaign):
    return read_log(
        data / "obd" / logger / campaign / f"{campaign}.csv",
        action="item_id",
        outcome="click",
        propensity="propensity_score",
        position="position",
    )


def test_open_bandits_thompson_policy_gets_its_published_ips(data, tmp_path):
    """The policy draws once per item from its Beta prior, and shows the top three in order."""
    numbers = re.findall(r"- ([\d.]+)", (data / "obd/prior_bts.yaml").read_text())
    alpha, beta = np.array(numbers[:160], float).reshape(2, 80)  # the campaign "all" comes first
    rng, draws, counts = np.random.default_rng(0), 300_000, np.zeros((3, 80))
    for _ in range(10):
        shown = np.argsort(-rng.beta(alpha, beta, (draws // 10, 80)), axis=1)[:, :3]
        counts += [np.bincount(items, minlength=80) for items in shown.T]
    position, item = np.indices(counts.shape).reshape(2, -1)
    table = {"item_id": item, "position": position + 1, "probability": counts.ravel() / draws}
    pl.DataFrame(table).write_csv(tmp_path / "bts.csv")

    estimate = score(open_bandit(data, "random", "all"), f"table:path={tmp_path}/bts.csv", "ips")
    assert estimate.value == pytest.approx(0.00456, abs=0.00005)
    assert estimate.interval.low < 0.0042 < estimate.interval.high  # what that policy earned


@pytest.mark.parametrize("logger", ["random", "bts"])
@pytest.mark.parametrize("campaign", ["all", "men"])
def test_open_bandits_heavy_weights_raise_no_false_alarm(data, logger, campaign):
    log = open_bandit(data, logger, campaign)
    assert log_health(log)[0].status == "pass"
    assert score(log, "uniform").value is not None
