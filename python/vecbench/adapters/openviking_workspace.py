"""Stores rows where OpenViking's main server will find them, since that server takes only text.

src/service/openviking_retrieval.c runs this in the workspace, with the spec as its argument.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from openviking.storage.collection_schemas import CollectionSchemas

from vecbench.adapters.openviking import COLLECTION, Collection

MOMENT = "2026-01-01T00:00:00Z"


class Workspace(Collection):
    def schema(self) -> dict[str, Any]:
        return dict(CollectionSchemas.context_collection(COLLECTION, self.spec["dim"]))

    def record(self, row: int) -> dict[str, Any]:
        return {
            "id": str(row),
            "uri": f"{self.spec['root']}/{self.bucket(row)}/{row}",
            "context_type": "resource",
            "level": 2,
            "account_id": "default",
            "created_at": MOMENT,
            "updated_at": MOMENT,
        }


def main() -> None:
    spec = json.loads(sys.argv[1])
    workspace = Workspace(spec | {"cuvs": None, "filter_address": 0})
    workspace.passing = Path("filter").read_bytes()
    workspace.fit(np.memmap("rows", np.float32, "r").reshape(-1, spec["dim"]))
    workspace.done()
    Path("rows").unlink()


if __name__ == "__main__":
    main()
