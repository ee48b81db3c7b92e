"""From one wide table of payments to ranked rings, in one command."""

from pathlib import Path
from random import Random

import pandas as pd
import pytest

from examples.generate import payments, write_payments
from tests.definitions import same_partition

ENTITIES = ["--entities", "account_id,device_id,ip,card", "--min-shared", "2"]


def test_planted_rings_stand_out_among_100_000_accounts(command):
    random = Random(7)
    sizes = [random.randint(8, 40) for _ in range(40)]
    write_payments(Path("pay.csv"), payments(random, 100_000, sizes), random)
    done = command("cluster", "pay.csv", *ENTITIES, "-o", "rings.parquet")
    found = pd.read_parquet("rings.parquet").astype({"account_id": int})
    flagged, planted = found["cluster"] >= 0, found["account_id"] >= 100_000
    assert (flagged & planted).sum() / flagged.sum() > 0.9
    assert (flagged & planted).sum() / planted.sum() > 0.9
    assert found["strength"].dropna().is_monotonic_decreasing
    assert all(
        shared[0].split(":")[1][:5] in ("burne", "stole", "proxy")
        for shared in found["shared"][:500]
    )
    assert found["shared"][0][0] in done.stderr


@pytest.mark.parametrize("public", [True, False])
def test_a_ring_larger_than_the_cap_on_public_addresses_is_kept(command, public):
    rows = [(n, "farm", f"ip{n}", "stolen") for n in range(150)]
    rows += [(n, f"phone{n}", f"carrier{k * public}", "") for n in range(150, 3000) for k in (0, 1)]
    pd.DataFrame(rows, columns=ENTITIES[1].split(",")).to_csv("pay.csv", index=False)
    done = command("cluster", "pay.csv", *ENTITIES, "-o", "rings.csv")
    assert pd.read_csv("rings.csv")["cluster"].tolist() == [0] * 150 + [-1] * 2850
    assert ("--max-degree" in done.stderr) == public


@pytest.mark.parametrize("honest_count", [0, 400])
def test_a_small_pool_of_addresses_does_not_chain_everyone_together(command, honest_count):
    random = Random(0)
    rows = [(n, f"burner{n // 20}", f"stolen{n // 20}") for n in range(60)]
    rows += [(n, f"phone{n}", f"card{n}") for n in range(60, 60 + honest_count)]
    pool = [f"ip{n}" for n in range(40)] if honest_count else [""]
    days = [(n, device, random.choice(pool), card) for n, device, card in rows * 3]
    pd.DataFrame(days, columns=ENTITIES[1].split(",")).to_csv("pay.csv", index=False)
    command("cluster", "pay.csv", *ENTITIES, "-o", "rings.csv")
    found = pd.read_csv("rings.csv").sort_values("account_id")["cluster"]
    assert same_partition(found, [n // 20 for n in range(60)] + [-1] * honest_count)
