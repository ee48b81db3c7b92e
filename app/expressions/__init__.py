"""GQL's text, its syntax tree, and its expressions evaluated a column at a time."""
