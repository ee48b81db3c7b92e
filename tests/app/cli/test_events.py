"""A wide table of events as a graph, and ids that keep kinds of nodes apart."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

from densigraph_client import Client
from tests.servers import answered, refused

PAYMENTS = """txn,account_id,device_id,card,amount
t1,1,1,007,5.5
t2,2,1,,6
t3,3,2,NULL,7
t4,4,3,NULL,8
t5,3,2,9,9
t6,5,4,9,1
"""
ENTITIES = "account_id:Account,device_id:Device,card"


def post(api, graph, route, text, **options):
    return api.post(f"{graph}/{route}", params={"format": "csv", **options}, content=text)


def stored(api, graph, part):
    text = api.get(f"{graph}/{part}", params={"format": "csv"}).text
    return list(csv.DictReader(io.StringIO(text)))


def test_each_entity_is_a_node_and_the_first_is_joined_to_the_others(api, graph):
    added = answered(post(api, graph, "events", PAYMENTS, entities=ENTITIES))
    assert (added["nodes"]["created"], added["edges"]["created"]) == (11, 9)
    assert "'NULL'" in added["notices"][0]["message"]
    assert api.get(graph).json()["nodeLabels"] == {"Account": 5, "Device": 4, "card": 2}
    first = [edge for edge in stored(api, graph, "edges") if edge["_from"] == "Account:1"]
    assert first == [
        {"_from": "Account:1", "_to": end, "_label": label, "txn": "t1", "amount": "5.5"}
        for end, label in (("Device:1", "device_id"), ("card:007", "card"))
    ]


def test_with_a_key_a_row_that_is_sent_again_adds_nothing(api, graph, server):
    post(api, graph, "events", PAYMENTS, entities=ENTITIES, key="txn")
    again = PAYMENTS + "t7,1,1,,2\n" * 2
    added = answered(post(api, graph, "events", again, entities=ENTITIES, key="txn"))
    assert (added["nodes"]["created"], added["edges"]["created"]) == (0, 1)
    frame = pd.read_csv(io.StringIO(PAYMENTS))[1:]  # its cards are floats, because of the gaps
    entities = {"account_id": "Account", "device_id": "Device", "card": "card"}
    with Client(server.url, api_key="", trust_env=False) as client:
        added = client.graph(graph.rpartition("/")[2]).add_events(frame, entities, key="txn")
    assert (added["nodes"]["created"], added["edges"]["created"]) == (0, 0)
    added = answered(
        post(api, graph, "events", frame.to_csv(index=False), entities=ENTITIES, key="txn")
    )
    assert (added["nodes"]["created"], added["edges"]["created"]) == (0, 0)


def test_two_columns_may_hold_one_kind(api, graph):
    text = "payer,payee,country\n1,2,NA\n2,1,DE\n,3,DE\n"
    added = answered(post(api, graph, "events", text, entities="payer:A,payee:A,country"))
    assert added["nodes"] == {"created": 5, "merged": 0}
    ends = [edge["_to"] for edge in stored(api, graph, "edges")]
    assert ends == ["A:2", "A:1", "country:NA", "country:DE"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"entities": "account_id"}, "two or more"),
        ({"entities": "account_id:,card"}, "two or more"),
        ({"entities": "account_id,phone"}, "no column 'phone'"),
        ({"entities": "card,card"}, "different"),
        ({"entities": "txn,account_id", "key": "card"}, "row 2 has no 'card'"),
    ],
)
def test_bad_entities_add_nothing(api, graph, options, cause):
    assert cause in str(refused(post(api, graph, "events", PAYMENTS, **options)))
    assert api.get(graph).json()["nodeCount"] == 0


def test_labels_keep_the_ends_of_edges_apart(api, graph):
    post(api, graph, "nodes", "id,age\n1,30\n", label="Account", idPrefix="Account:")
    post(api, graph, "nodes", "id,os\n7,ios\n", label="Device")
    text = "from,to\n1,1\n2,7\n"
    added = answered(post(api, graph, "edges", text, fromLabel="Account", toLabel="Device"))
    assert (added["created"], added["nodesCreated"]) == (2, 2)
    ends = [(edge["_from"], edge["_to"]) for edge in stored(api, graph, "edges")]
    assert ends == [("Account:1", "Device:1"), ("Account:2", "7")]
    assert api.get(graph).json()["nodeLabels"] == {"Account": 2, "Device": 2}


@pytest.mark.parametrize("through_server", [False, True])
def test_import(command, server, graph, through_server):
    place = ["--url", server.url] if through_server else ["--data-dir", "data"]
    Path("pay.csv").write_text(PAYMENTS)
    Path("more.csv").write_text("from,to\n1,1\n9,1\n")

    def said(*arguments):
        return command("import", graph.rpartition("/")[2], *arguments, *place).stderr

    assert "Added 11 nodes and 9 edges" in said("pay.csv", "--entities", ENTITIES, "--key", "txn")
    again = said("pay.csv", "--entities", ENTITIES, "--key", "txn")
    assert "Added 0 nodes and 0 edges" in again
    assert "Left out 9 edges" in again
    labels = ["--from-label", "Account", "--to-label", "Device"]
    assert "Added 1 nodes and 2 edges" in said("more.csv", *labels)
    assert "Added 0 nodes and 2 edges" in said("more.csv", "--id-prefix", "Account:")
    Path("people.csv").write_text("id,age\n1,30\n9,40\n")
    both = ["people.csv", "more.csv", "--id-prefix", "p", "--label", "Account"]
    assert "Added 2 nodes and 2 edges" in said(*both, *labels)  # the devices are not p1


def test_cluster_groups_the_first_entity_by_way_of_the_others(command):
    Path("pay.csv").write_text(PAYMENTS)
    options = ["-p", "dbscan", "--eps", "2", "--min-pts", "2", "--yield", "cluster", "-o", "-"]
    done = command("cluster", "pay.csv", "--entities", "account_id,device_id,card", *options)
    assert done.stdout.split() == ["account_id,cluster", "1,0", "2,0", "3,1", "4,-1", "5,1"]
    assert "--node-labels account_id --via device_id,card" in done.stderr


def test_a_row_that_names_an_entity_is_the_header(api, graph):
    text = "payer,payee\nal,bob\nbob,cy\n"
    added = answered(post(api, graph, "events", text, entities="payer:A,payee:A"))
    assert (added["nodes"]["created"], added["edges"]["created"]) == (3, 2)
