"""What the report says of layers and writes, on records with known answers."""

import re

from report.conftest import export, findings  # noqa: F401
from report.made_up import case

# ruff: noqa: F811


def taking(engine, micros, layer, recall=None, split=None, **fields):
    record = case(engine, 1e6 / micros, recall, layer=layer, **fields)
    record["summary"]["split_us"] = {name: us * 1.05 for name, us in (split or {}).items()}
    return record


LAYERED = [
    taking("a", 20, "index"),
    taking("a", 25, "collection"),
    taking("a", 100, "service"),
    taking("a", 1000, "service", split={"embedding": 900, "index": 20}),
    taking("b", 800, "index", params={"quant": "float"}),
    taking("b", 500, "collection", 0.98, params={"quant": "int8"}, scanned="int8"),
    taking("b", 2000, "service", 0.98, params={"quant": "int8"}, scanned="int8"),
    taking("c", 400, "service"),
]


def test_one_querys_time_is_split_by_layer(findings):
    text = "\n".join(f"{row['headline']} {row['detail']}" for row in findings(LAYERED, "One query"))
    for sentence in [
        "At the service layer, one query takes 100 µs with a; 400 µs with c; 2.00 ms with b",
        "b quant=int8 0.9800 (int8). Quantised values against float32 is not a like-for-like",
        "a keeps 0.800× its index's throughput as a collection",
        "100 µs: 20.0 µs in the index, 5.00 µs in the collection, 75.0 µs in the service.",
        "75.0 µs in the service, 900 µs in the embedding.",
        "2.00 ms: 500 µs in the index, 1.50 ms in the service.",
        "1.0000 as an index (float32), 0.9800 as a collection (int8)",
        "400 µs: 400 µs in the layers not measured apart.",
    ]:
        assert sentence in text


def test_a_layer_is_set_only_against_the_same_settings_below(findings):
    records = [
        taking("a", 10, "index", 0.96, params={"ef": 10}),
        taking("a", 200, "index", 0.999, params={"ef": 200}),
        taking("a", 205, "collection", 0.999, params={"ef": 200, "write_policy": "delta"}),
        taking("b", 10, "index", 0.96, params={"ef": 10}),
        taking("b", 300, "collection", 0.999, {"index": 290}, params={"ef": 200}),
    ]
    text = "\n".join(f"{row['headline']} {row['detail']}" for row in findings(records, "One query"))
    assert "205 µs: 200 µs in the index, 5.00 µs in the collection." in text
    assert "300 µs: 290 µs in the index, 10.0 µs in the collection." in text


def test_the_bar_is_divided_in_proportion(export):
    chart = export(LAYERED[:3], ".html").read_text().split('id="layers"')[1].split("</svg>")[0]
    widths = [float(width) for width in re.findall(r'<rect[^>]* width="([\d.]+)"', chart)]
    assert [round(100 * width / sum(widths)) for width in widths] == [20, 5, 75]


def test_serialised_systems_are_named(findings):
    records = [
        case(
            name, 500, layer="service", threads=64, concurrency={"speedup": 1.1, "serialised": is_}
        )
        for name, is_ in [("a", False), ("b", True), ("c", None), ("d", True)]
    ]
    assert findings(records, "Under concurrent")[0]["headline"] == (
        "With 64 clients at the service layer, requests are served one at a time by b, d; "
        "requests overlap in a; the measurements cannot tell whether requests overlap in c."
    )


def test_writes_and_restarts_stand_apart_from_steady_speed(findings):
    def written(name, seconds):
        figures = {"changed_rows": 100, "write_seconds": 0.01, "next_query_seconds": seconds}
        return case(name, 1000, lifecycle=figures | {"reload_seconds": 2, "rebuild_seconds": 3})

    records = [written("a", 1.4), written("b", 0.002), case("a", 10), case("b", 20)]
    write, restart = findings(records, "Writes")
    assert (
        "100 rows, the next correct answer from b takes 2.00 ms; from a 1.40 s" in write["headline"]
    )
    assert "5.00 s" in restart["headline"] and "2.00 s to reload and 3.00 s" in restart["detail"]
    assert len(findings(records, "Exact")) == 1


def test_where_lazy_rebuilding_stops_paying(findings):
    def mixed(name, policy, quiet, speeds, **fields):
        return [
            case(name, quiet, params={"write_policy": policy}, lifecycle=figures, **fields)
            for rate, qps in zip([0.1, 1, 10], speeds, strict=True)
            for figures in [{"changed_rows": 1, "write_rate": rate, "mixed": {"qps": qps}}]
        ]

    records = mixed("graph", "lazy", 9000, [8000, 3000, 1]) + mixed("flat", "delta", 999, [999] * 3)
    assert findings(records, "Writes")[0]["headline"] == (
        "Against flat, graph stops paying between 1 and 10 writes a second."
    )
    records[:3] = mixed("openviking", None, 9000, [8000, 30, 1], engine_info={"device": "cuda"})
    assert "openviking stops paying between 0.1 and 1" in findings(records, "Writes")[0]["headline"]
