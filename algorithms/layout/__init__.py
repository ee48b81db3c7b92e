"""Places on a plane for points and for graphs, to draw them by."""
