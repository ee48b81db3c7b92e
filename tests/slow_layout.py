"""`densigraph`, with a `layout` that stays at 40% until it is cancelled."""

import time
from dataclasses import replace

from densigraph.app.cli import main
from densigraph.app.procedures.registry import PROCEDURES


def _wait(config, call):
    while True:
        call.workers.phase("waiting", 0.4, 0.4)
        time.sleep(0.02)


if __name__ == "__main__":
    PROCEDURES["layout"] = replace(PROCEDURES["layout"], compute=_wait)
    main()
