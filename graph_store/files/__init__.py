"""Tables and graphs, to and from the files that people have."""
