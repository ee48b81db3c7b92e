"""Running procedures on stored graphs, free of HTTP: the runner, tasks and the budget."""
