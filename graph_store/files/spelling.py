from densigraph.graph_store.files.formatting import as_text as plain

__all__ = ["plain"]
