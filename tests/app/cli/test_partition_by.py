from pathlib import Path


def test_each_group_of_a_table_is_clustered_alone(command):
    Path("in.csv").write_text("shop,x\nb,0.5\nb,1.0\na,0.5\na,1.0\na,1.5\nc,1.0\n")
    options = "-p", "dbscan", "--eps", 1, "--min-pts", 2, "--partition-by", "shop"
    done = command("cluster", "in.csv", *options, "-o", "out.csv")
    clusters = [line.split(",")[2] for line in Path("out.csv").read_text().splitlines()]
    assert clusters == ["cluster", "1", "1", "0", "0", "0", "-1"]
    assert 'no cluster in the group "c"' in done.stderr
