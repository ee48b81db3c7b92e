from pathlib import Path

import pandas as pd


def test_each_group_of_a_table_is_clustered_alone(command):
    Path("in.csv").write_text("shop,x\nb,0.5\nb,1.0\na,0.5\na,1.0\na,1.5\nc,1.0\n")
    options = "-p", "dbscan", "--eps", 1, "--min-pts", 2, "--partition-by", "shop"
    done = command("cluster", "in.csv", *options, "-o", "out.csv")
    clusters = [line.split(",")[2] for line in Path("out.csv").read_text().splitlines()]
    assert clusters == ["cluster", "1", "1", "0", "0", "0", "-1"]
    assert 'no cluster in the group "c"' in done.stderr


def test_events_are_grouped_by_a_column_of_their_table(command):
    rows = [f"a{n},d,{'DE' if n < 3 else 'FR'}" for n in range(6)]
    Path("in.csv").write_text("\n".join(["account,device,country", *rows, "a0,e,"]))
    entities = "cluster", "in.csv", "--entities", "account,device", "--model", "m"
    options = "-p", "dbscan", "--eps", 2, "--min-pts", 3, "--partition-by", "Country"
    for given in (options, ()):
        assert not command(*entities, *given, "-o", "out.csv").refusal
        found = pd.read_csv("out.csv").sort_values("account")
        assert found["cluster"].tolist() == [0, 0, 0, 1, 1, 1]

    Path("in.csv").write_text("\n".join(["account,device,country", *rows, "a0,e,FR"]))
    assert "both 'DE' and 'FR'" in command(*entities).refusal
