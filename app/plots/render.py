"""A picture as SVG or PNG. Run as a script, this reads a spec and writes the image.

vl-convert keeps the interpreter's lock while it draws, and its memory afterwards, so it gets a
process of its own: the service stays quick, and a drawing can be cancelled.
"""

import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

import orjson

PlotFormat = Literal["svg", "png", "vega-lite"]

MEDIA_TYPES: Mapping[PlotFormat, str] = {
    "svg": "image/svg+xml",
    "png": "image/png",
    "vega-lite": "application/json",
}
DRAWING_BYTES = 400 << 20
"""The most memory that the drawing process takes."""


def render(spec: Mapping[str, Any], format: PlotFormat, checkpoint: Callable[[], object]) -> bytes:
    """The picture's bytes. `checkpoint` is called while it is drawn, and raises to stop that."""
    text = orjson.dumps(spec, option=orjson.OPT_SERIALIZE_NUMPY)
    if format == "vega-lite":
        return text
    command, pipe = [sys.executable, "-P", __file__, format], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        try:
            assert process.stdin
            process.stdin.write(text + b"\n")
            process.stdin.flush()
            while True:
                checkpoint()
                with suppress(subprocess.TimeoutExpired):
                    image = process.communicate(timeout=0.1)[0]
                    break
        finally:
            process.kill()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return image


def _draw(spec: str, format: str) -> bytes:
    import vl_convert

    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return svg.encode() if format == "svg" else vl_convert.svg_to_png(svg, scale=2)


if __name__ == "__main__":
    sys.stdout.buffer.write(_draw(sys.stdin.buffer.readline().decode(), sys.argv[1]))
