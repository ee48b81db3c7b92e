"""A pytest plugin that puts our estimators in the place of scikit-learn's."""

import sklearn.cluster

import densigraph

sklearn.cluster.HDBSCAN = densigraph.HDBSCAN
sklearn.cluster.DBSCAN = sklearn.cluster._dbscan.DBSCAN = densigraph.DBSCAN
