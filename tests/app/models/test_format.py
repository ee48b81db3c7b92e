"""Models that were saved in format 1 answer as they did then. Never make these files again."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import densigraph
from densigraph.algorithms.errors import InvalidInput
from densigraph.app.cli.models import load_model
from densigraph.graph_store.models import SavedModel

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def with_model(local, model):
    local.snapshot = replace(local.snapshot, models={"m": model})
    return local


@pytest.mark.parametrize("name", EXPECTED["service"])
def test_the_service_s_models(local, name):
    """The command's file has the description and the arrays that a graph stores."""
    case, model = EXPECTED["service"][name], load_model(FOLDER / f"{name}.model")
    found = with_model(local, model).rows("predict", model="m", **case["asked"])
    assert found == [pytest.approx(row) for row in case["answers"]]
    assert (
        local.rows("explain", model="m", nodeId=case["explained"])[-1]["target"] == case["densest"]
    )
    local.add(case["nodes"], case["edges"])
    local.call(model.description["procedure"], "write", model="m")
    assert set(local.labels().values()) >= set(case["ids"])


@pytest.mark.parametrize("name", EXPECTED["library"])
def test_the_library_s_models(name):
    case = EXPECTED["library"][name]
    model = getattr(densigraph, name).load(FOLDER / f"{name}.model")
    assert model.labels_.tolist() == case["labels"]
    assert model.predict(case["asked"]).tolist() == case["answers"]


def test_a_model_from_a_later_release_is_refused(local):
    with pytest.raises(InvalidInput, match="has format 2, and this release reads up to 1"):
        with_model(local, SavedModel({"format": 2}, {})).call("predict", model="m", points=[])
