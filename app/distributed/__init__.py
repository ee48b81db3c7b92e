"""Past one machine: runs on Dask workers, and DBSCAN on folders larger than memory."""
