"""A model as a file."""

import csv
from pathlib import Path

import pytest

LINE = ("-p", "dbscan", "--node-property", "x", "--eps", 1, "--min-pts", 2)


def day(name, **places):
    rows = [f"{group}{n},{x}" for group, xs in places.items() for n, x in enumerate(xs)]
    Path(name).write_text("\n".join(["id,x", *rows, ""]))
    return name


def column(done, name="cluster"):
    assert not done.refusal, done.refusal
    return [row[name] for row in csv.DictReader(done.stdout.splitlines())]


def test_a_file_carries_ids_and_options_from_day_to_day(command):
    first = day("1.csv", a=[0, 1, 2], b=[10, 11], z=[50, ""])
    assert column(command("cluster", first, *LINE, "--model", "m", "-o", "-")) == [
        *"00011",
        "-1",
        "",
    ]
    second, saved = day("2.csv", c=[20, 21, 22], b=[10, 11]), Path("m").read_bytes()
    preview = command("cluster", second, "-p", "changes", "--model", "m", "-o", "-")
    assert column(preview, "change") == ["gone", "same", "new"]
    assert Path("m").read_bytes() == saved
    refit = command("cluster", second, "--model", "m", "-o", "-")
    assert column(refit) == [*"22211"]
    assert "1 same, 1 new, 1 gone" in refit.stderr

    Path("new.csv").write_text("Note;X\nnear b;10,5\nfar;90\n")
    labelled = command("predict", "new.csv", "--model", "m", "--yield", "cluster")
    assert labelled.stdout.splitlines() == ["Note;X;cluster", "near b;10,5;1", "far;90;-1"]
    assert column(command("explain", "c2", "--model", "m"), "target") == ["c1", "c0"]


def test_events_are_clustered_scored_and_explained(command):
    rows = [f"{ring}{n},{ring}-phone" for ring, size in (("a", 8), ("b", 7)) for n in range(size)]
    Path("1.csv").write_text("\n".join(["account,device", *rows]))
    Path("2.csv").write_text("\n".join(["account,device", *rows[2:]]))
    Path("new.csv").write_text("account,device\nx,b-phone\ny,fresh\n")
    options = ("--entities", "account:Account,device:Device", "--model", "m", "-o", "-")
    assert column(command("cluster", "1.csv", "-p", "hdbscan", *options)) == [*"0" * 8, *"1" * 7]
    refit = command("cluster", "2.csv", *options)
    assert (column(refit), column(refit, "account")[0]) == ([*"1" * 7, *"0" * 6], "b0")
    scored = command("predict", "new.csv", *options)
    assert (column(scored), column(scored, "account")) == (["1", "-1"], ["x", "y"])
    Path("wide.csv").write_text("account,device,amount\na5,b-phone,3\nb0,b-phone,4\n")
    assert column(command("predict", "wide.csv", *options)) == ["1", "1"]
    assert "with --entities" in command("predict", "wide.csv", *options[2:]).refusal
    assert "repeat --entities" in command("cluster", "wide.csv", *options[2:]).refusal
    assert "Did you mean 'Account:b3'" in command("explain", "b3", "--model", "m").refusal
    assert "Device:b-phone" in command("explain", "Account:b3", "--model", "m").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("predict", "1.csv", "--model", "absent"), "There is no model absent"),
        (("predict", "other.csv", "--model", "m"), "no column 'x'"),
        (("predict", "1.csv", "--model", "m", "-o", "m"), "is an input"),
        (("explain", "nobody", "--model", "m"), "'nobody' is not among"),
        (("cluster", "1.csv", "--model", "other.csv"), "not a Densigraph model"),
        (("cluster", "1.csv", "--model", "new.csv", "-o", "new.csv"), "a file of its own"),
        (("cluster", "1.csv", "--model", "m", "-p", "mst"), "not an option of mst"),
        (("cluster", "1.csv", "--model", "m", "-p", "hdbscan"), "fitted by dbscan"),
        (("cluster", "1.csv", "--model", "absent", "-p", "changes"), "There is no model absent"),
        (("cluster", "other.csv", "--model", "m"), "Unknown node property 'x'"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(command, arguments, message):
    command("cluster", day("1.csv", a=[0, 1]), *LINE, "--model", "m", "-o", "-")
    Path("other.csv").write_text("id,y\na,1\nb,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command(*arguments).refusal
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
