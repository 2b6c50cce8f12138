"""PyPI's openviking, for src/service/openviking.c: its index, and its collection."""

import ctypes
import json
import logging
from collections.abc import Iterator
from typing import Any

import openviking
from openviking.storage.expr import Eq
from openviking.storage.vectordb import engine
from openviking.storage.vectordb.index.cuvs_index import CuVSUnavailableError
from openviking.storage.vectordb.index.local_index import LocalIndex
from openviking.storage.vectordb.meta.collection_meta import create_collection_meta
from openviking.storage.vectordb.meta.index_meta import create_index_meta
from openviking.storage.vectordb.store.data import DeltaRecord
from openviking.storage.vectordb_adapters.local_adapter import LocalCollectionAdapter
from openviking.telemetry import OperationTelemetry, bind_telemetry

from vecbench.adapters import Rows, instruction_set

COLLECTION, INDEX = "context", "default"  # the names that its main server looks for
WRITE_BATCH = 1000


class Store:
    """What the layers share. A row's key is its id plus one: OpenViking replaces a key of 0."""

    changes_input = False
    facts_change = True

    def __init__(self, spec: dict[str, Any]) -> None:
        """`spec` comes from vb_openviking_spec."""
        logging.disable(logging.INFO)
        engine.init_logging("ERROR", "stderr", "%v")
        self.spec = spec
        self.next_id = 0
        self.on_gpu: bool | None = None if spec["cuvs"] else False
        self.passing = b""
        if spec["filter_address"]:
            self.passing = ctypes.string_at(spec["filter_address"], (spec["rows"] + 7) // 8)

    def schema(self) -> dict[str, Any]:
        fields = [
            {"FieldName": "id", "FieldType": "int64", "IsPrimaryKey": True},
            {"FieldName": "bucket", "FieldType": "int64"},
            {"FieldName": "vector", "FieldType": "vector", "Dim": self.spec["dim"]},
        ]
        return {"CollectionName": COLLECTION, "Fields": fields, "ScalarIndex": ["bucket"]}

    def index_meta(self) -> dict[str, Any]:
        shape = {"IndexType": "flat", "Distance": self.spec["metric"], "Quant": self.spec["quant"]}
        scalars = self.schema()["ScalarIndex"]
        return {"IndexName": INDEX, "VectorIndex": shape, "ScalarIndex": scalars}

    def bucket(self, row: int) -> int:
        """As vb_row_bucket."""
        passes = row // 8 < len(self.passing) and self.passing[row // 8] >> row % 8 & 1
        return 0 if passes else 1 + row % 99

    def batches(self, rows: Rows) -> Iterator[Iterator[tuple[int, list[float]]]]:
        """Gives the rows their ids. As lists, all at once, they would take eight times the room."""
        for start in range(0, len(rows), WRITE_BATCH):
            vectors = rows[start : start + WRITE_BATCH].tolist()
            yield enumerate(vectors, self.next_id)
            self.next_id += len(vectors)

    def create(self) -> None:
        raise NotImplementedError

    def insert(self, rows: Rows) -> None:
        raise NotImplementedError

    def search(self, vector: list[float], k: int) -> list[int]:
        raise NotImplementedError

    def fit(self, rows: Rows) -> None:
        try:
            self.create()
        except CuVSUnavailableError as error:
            error.vecbench_kind = 3  # VB_ERROR_UNSUPPORTED
            raise
        self.insert(rows)

    def query(self, vector: Rows, k: int) -> list[int]:
        if self.on_gpu is not None:
            return self.search(vector.tolist(), k)
        # OpenViking picks a route by the filter and the free memory, and only telemetry tells.
        with bind_telemetry(OperationTelemetry("search", enabled=True)) as telemetry:
            ids = self.search(vector.tolist(), k)
        told = telemetry.finish().summary.get("vector", {}).get("cuvs", {})
        self.on_gpu = "cuvs" in told.get("routes", ())
        return ids

    def describe(self) -> dict[str, Any]:
        facts = {"version": f"openviking {openviking.__version__}"}
        if self.on_gpu is None:
            return facts
        if self.on_gpu:
            algorithm, scanned = self.spec["cuvs"]["algorithm"], self.spec["cuvs"]["dtype"]
            exact = (algorithm, scanned) == ("brute_force", "float32")
            return dict(facts, backend=algorithm, device="cuda", scanned=scanned, exact=exact)
        exact = self.spec["quant"] == "float"
        return dict(
            facts,
            backend="native",
            device="cpu",
            scanned="float32" if exact else "int8",
            exact=exact,
            instructions=instruction_set(engine.ENGINE_VARIANT),
        )


class Index(Store):
    def create(self) -> None:
        meta = create_index_meta(
            create_collection_meta("", self.schema()), user_meta=self.index_meta()
        )
        shape = meta.get_build_index_dict()
        shape["VectorIndex"] |= {"ElementCount": 0, "MaxElementCount": self.spec["rows"]}
        self.index = LocalIndex(json.dumps(shape), meta, dense_search_config=self.spec["cuvs"])
        self.filter = {"op": "must", "field": "bucket", "conds": [0]} if self.passing else None

    def fields(self, row: int) -> str:
        return f'{{"bucket": {self.bucket(row)}}}'

    def insert(self, rows: Rows) -> None:
        for batch in self.batches(rows):
            self.index.upsert_data(
                [DeltaRecord(label=i + 1, vector=row, fields=self.fields(i)) for i, row in batch]
            )

    def remove(self, ids: list[int]) -> None:
        kind = DeltaRecord.Type.DELETE
        self.index.delete_data(
            [DeltaRecord(type=kind, label=i + 1, old_fields=self.fields(i)) for i in ids]
        )

    def search(self, vector: list[float], k: int) -> list[int]:
        return [label - 1 for label in self.index.search(vector, k, self.filter)[0]]


class Collection(Store):
    def __init__(self, spec: dict[str, Any]) -> None:
        super().__init__(spec)
        config = {"dense_search": spec["cuvs"]} if spec["cuvs"] else None
        self.adapter = LocalCollectionAdapter(
            COLLECTION, f"{spec['folder']}/vectordb", INDEX, config
        )
        self.filter = Eq("bucket", 0) if self.passing else None

    def create(self) -> None:
        self.adapter.create_collection(
            COLLECTION,
            self.schema(),
            distance=self.spec["metric"],
            sparse_weight=0.0,
            index_name=INDEX,
        )
        if self.spec["quant"] != "int8":  # the only kind that the adapter makes
            self.adapter.get_collection().drop_index(INDEX)
            self.adapter.get_collection().create_index(INDEX, self.index_meta())

    def reopen(self) -> None:
        self.adapter.get_collection()

    def record(self, row: int) -> dict[str, Any]:
        return {"id": row + 1, "bucket": self.bucket(row)}

    def insert(self, rows: Rows) -> None:
        for batch in self.batches(rows):
            self.adapter.upsert([dict(self.record(i), vector=row) for i, row in batch])

    def remove(self, ids: list[int]) -> None:
        self.adapter.delete(ids=[i + 1 for i in ids])

    def search(self, vector: list[float], k: int) -> list[int]:
        records = self.adapter.query(
            query_vector=vector, filter=self.filter, limit=k, output_fields=["id"]
        )
        return [record["id"] - 1 for record in records]

    def done(self) -> None:
        self.adapter.close()
