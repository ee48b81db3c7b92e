"""The service's Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from densigraph.app.service.engine import Engine
from densigraph.app.service.task import UNFINISHED

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, 1800)


class Metrics(Collector):
    """Counts requests as they end, and reads the engine's state when it is scraped."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "densigraph_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._durations = Histogram(
            "densigraph_request_seconds",
            "Time to the last byte of the answer.",
            ["route"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        """Note a request. `route` is a template, so no label holds a user's text."""
        self._requests.labels(method, route, status).inc()
        self._durations.labels(route).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        engine = self._engine
        statuses = [task.status for task in engine.tasks.active() if task.lane != "read"]
        active = GaugeMetricFamily("densigraph_tasks", "Unfinished tasks.", labels=["status"])
        for status in UNFINISHED:
            active.add_metric([status], statuses.count(status))
        finished = CounterMetricFamily(
            "densigraph_tasks_finished", "Tasks that have ended.", labels=["status"]
        )
        for status in ("completed", "failed", "cancelled"):
            finished.add_metric([status], engine.tasks.finished[status])
        memory = GaugeMetricFamily("densigraph_memory_bytes", "The budget's use.", labels=["use"])
        memory.add_metric(["graphs"], engine.store.loaded_bytes)
        memory.add_metric(["cache"], engine.runner.cache.nbytes)
        memory.add_metric(["results"], engine.tasks.kept_bytes)
        memory.add_metric(["tasks"], engine.budget.reserved)
        yield from (active, finished, memory)
        yield GaugeMetricFamily("densigraph_budget_bytes", "The budget.", engine.budget.total)
        yield GaugeMetricFamily("densigraph_threads", "Compute threads.", engine.settings.threads)
        yield GaugeMetricFamily("densigraph_ready", "1 once compiled.", engine.ready.is_set())
