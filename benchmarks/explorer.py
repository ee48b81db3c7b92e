"""How soon the explorer recolours when a slider moves: `python -m benchmarks.explorer`.

Headless Chromium with no graphics card, and a real server. A move is timed in the page, from the
slider's event until the frame with the new colours is painted. Each move is to a new value.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tests.browser import Explorer, chromium, missing
from tests.servers import Server

TARGET_POINTS, TARGET_MS = 20_000, 200
_MOVES = 12
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_SLIDE = f"""async (slider) => {{
  const picture = document.querySelector("#picture");
  const start = performance.now();
  slider.stepUp();
  slider.dispatchEvent(new Event("input"));
  await new Promise((done) => {{
    const check = (_, watch) => picture.ariaBusy === "false" && done(watch.disconnect());
    new MutationObserver(check).observe(picture, {{ attributes: true }});
  }});
  await {_PAINTED};
  if (!document.querySelector("#obstacle").hidden) throw new Error("The run failed.");
  return performance.now() - start;
}}"""
_PAN = f"""async (scatter) => {{
  const start = performance.now();
  for (const key of Array(5).fill(["ArrowLeft", "ArrowRight"]).flat()) {{
    scatter.dispatchEvent(new KeyboardEvent("keydown", {{ key }}));
    await {_PAINTED};
  }}
  return (performance.now() - start) / 10;
}}"""


def _points(count: int) -> str:
    """Twelve blobs and a tenth of noise, as CSV."""
    random = np.random.default_rng(7)
    points = random.uniform(-20, 20, (12, 2))[np.arange(count) % 12] + random.normal(
        size=(count, 2)
    )
    points[: count // 10] = random.uniform(-24, 24, (count // 10, 2))
    return "x,y\n" + "\n".join(f"{x},{y}" for x, y in points.tolist())


def _calls(count: int) -> dict[str, dict[str, Any]]:
    return {
        "eps": {"algorithm": "dbscan", "parameters": {"eps": 40 / count**0.5, "minPts": 10}},
        "minClusterSize": {"algorithm": "hdbscan", "parameters": {"minClusterSize": count // 200}},
    }


def _measure(server: Server, browser: Any, count: int) -> float:
    """Print a line for each action, and return the slowest move of a slider."""
    graph, slowest = f"/v1/graphs/points{count}", 0.0
    server.api.put(graph).raise_for_status()
    server.api.post(f"{graph}/nodes?format=csv", content=_points(count)).raise_for_status()
    for name, call in _calls(count).items():
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        Explorer(page, server.url).open(graph, distance={"nodeProperty": ["x", "y"]}, **call)
        times = [page.locator(f"#{name}-slider").evaluate(_SLIDE) for _ in range(_MOVES)]
        slowest = max(slowest, *times)
        frame = page.locator("#scatter").evaluate(_PAN)
        print(
            f"{count:>8,}  {name:15}{statistics.median(times):10.0f}{max(times):12.0f}{frame:14.0f}"
        )
        page.close()
    return slowest


def main() -> None:
    if reason := missing():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        server = Server(Path(folder))
        try:
            print("  points  slider          median ms  slowest ms  ms a pan frame")
            slowest = _measure(server, browser, TARGET_POINTS)
            _measure(server, browser, 200_000)
        finally:
            server.stop()
    verdict = "met" if slowest <= TARGET_MS else "missed"
    print(f"Every move on {TARGET_POINTS:,} points within {TARGET_MS} ms: {verdict}.")


if __name__ == "__main__":
    main()
