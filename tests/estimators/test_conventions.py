"""The estimators keep scikit-learn's conventions, and pass its own tests of what they replace."""

import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import densigraph
from tests.servers import ROOT, environment

ESTIMATORS = [getattr(densigraph, name) for name in densigraph.__all__ if name != "Grouped"]
X, Y = make_blobs(
    300, centers=[[0, 0], [9, 900], [18, 0]], cluster_std=[[0.5, 50]] * 3, random_state=0
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_check_estimator(estimator):
    check_estimator(estimator())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_pickled_pipeline_predicts_what_it_fitted(estimator):
    frame = pd.DataFrame(X, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), estimator())
    labels = pipeline.fit_predict(frame)
    assert len(set(zip(labels, Y, strict=True))) == len(set(labels)) == 3
    assert np.array_equal(pickle.loads(pickle.dumps(pipeline)).predict(frame), labels)
    with pytest.raises(ValueError, match="same order"):
        pipeline[-1].predict(frame[["b", "a"]])


def test_scikit_learn_s_own_tests_pass_but_for_documented_differences(tmp_path):
    modules = [f"sklearn.cluster.tests.test_{name}" for name in ("dbscan", "hdbscan")]
    command = [sys.executable, "-m", "pytest", "-p", "tests.estimators.swapped", "-rf", "--tb=no"]
    env = environment() | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.run(
        [*command, "--pyargs", *modules], cwd=tmp_path, env=env, capture_output=True, text=True
    ).stdout
    failed = re.findall(r"^FAILED \S*::(\w+)", printed, re.MULTILINE)
    passed = int(re.search(r"(\d+) passed", printed)[1])
    assert passed >= 0.8 * (passed + len(failed))
    explained = re.findall(r"`(test_\w+)`", (ROOT / "docs/migrating.md").read_text("utf-8"))
    assert set(failed) <= set(explained)


def test_importing_and_fitting_starts_and_changes_nothing():
    script = """
import os, sys, threading, numba, sklearn.cluster, threadpoolctl
def settings():
    own = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    return own, dict(os.environ), threadpoolctl.threadpool_info()
before = settings()
import densigraph
densigraph.HDBSCAN().fit([[row % 7, row % 11] for row in range(50_000)])
assert settings() == before
assert threading.active_count() == 1
unwanted = ("densigraph.app", "densigraph.graph_store", "fastapi", "duckdb", "networkx")
assert not [name for name in sys.modules if name.startswith(unwanted)]
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment(), check=True)
