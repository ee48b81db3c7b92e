"""GQL: text → tokens → syntax tree → SQL over the snapshot's Arrow columns → a table."""
