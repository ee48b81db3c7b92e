"""`densigraph`, killed when it has written all of a graph but not yet committed."""

import os

from densigraph.app.cli import main
from densigraph.graph_store import schema

if __name__ == "__main__":
    schema.record_content = lambda *_: os._exit(1)
    main()
