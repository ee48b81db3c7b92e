"""Runs GQL statements. Each clause is a step that turns batches of rows into batches of rows."""
