"""Pictures of results. Each is one Vega-Lite spec, for the explorer, the API and the command."""
