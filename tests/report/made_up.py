"""Records with known answers. Their statistics are computed here, not by vecbench."""

import json
import math
import statistics

STUDENT_T = {1: 12.7062, 2: 4.30265, 3: 3.18245, 4: 2.77645, 9: 2.26216}
STEADY = (0.98, 0.99, 1.0, 1.01, 1.02)


def spread(values):
    entry = {"n": len(values), "min": min(values), "max": max(values), "low": None, "high": None}
    if len(values) > 1:
        error = statistics.stdev(map(math.log, values)) * math.sqrt(math.pi / 2 / len(values))
        reach = math.exp(STUDENT_T[len(values) - 1] * error)
        middle = statistics.median(values)
        entry.update(low=middle / reach, high=middle * reach)
    return entry


def timing(qps, recall):
    p50 = 1e6 / qps
    shares = {"min": 0.5, "mean": 1.05, "p50": 1, "p95": 1.5, "p99": 2, "p999": 3, "max": 4}
    latency = {name: p50 * share for name, share in shares.items()}
    return {"qps": qps, "recall": recall, "latency_us": latency}


def case(engine, qps, recall=None, rows=100_000, noise=STEADY, data=None, **fields):
    """An exact engine unless it has a `recall`. Each of `noise` scales one pass's speed."""
    exact = recall is None
    recall = 1.0 if exact else recall
    rounds = [{"pass": i, **timing(qps * factor, recall)} for i, factor in enumerate(noise)]
    latencies = {
        f"{name}_us": spread([r["latency_us"][name] for r in rounds])
        for name in ("p50", "p95", "p99")
    }
    dataset = {"name": "docs", "kind": "file", "hash": f"{rows:016x}", "rows": rows, "dim": 128}
    return {
        "format": 1,
        "record": "case",
        "status": "ok",
        "hardware": "Machine A",
        "layer": "index",
        "engine": engine,
        "params": {},
        "exact": exact,
        "dtype": "float32",
        "scanned": "float32",
        "dataset": {**dataset, **(data or {})},
        "metric": "l2",
        "k": 10,
        "batch": 1,
        "threads": 1,
        "build": {"seconds": rows / 1e5, "first_query_us": 3e6 / qps, "index_bytes": rows * 512},
        "memory": {"peak_rss_bytes": rows * 1100},
        "rounds": rounds,
        "summary": timing(qps * statistics.median(noise), recall),
        "spread": {"basis": "passes", "qps": spread([r["qps"] for r in rounds]), **latencies},
        **fields,
    }


def filtered(kind, share):
    return {"kind": kind, "spec": f"{kind}:{share}", "selectivity": share}


def whole_study():
    """Something for every finding and every chart."""
    records = [{"format": 1, "record": "run", "id": "r", "name": "study"}]
    for rows in (1000, 10_000, 100_000, 1_000_000):
        records += [
            case("scan", 1e8 / rows, rows=rows),
            case("device", 1e6 / (300 + rows / 1000), rows=rows),
        ]
        for ef, recall in [(10, 0.8), (20, 0.93), (40, 0.96), (80, 0.995)]:
            qps = 2e6 / ef / math.log10(rows)
            records.append(case("walk", qps, recall, rows, params={"ef": ef}))
    for share in (0.1, 0.01):
        for kind, recall in [("uniform", 0.97), ("skewed", 0.6)]:
            where = {"rows": 1_000_000, "filter": filtered(kind, share)}
            records += [
                case("device", 1000 / share**0.5, **where),
                case("walk", 5000 * share**0.5, recall, params={"ef": 80}, **where),
            ]
    for rate in (100, 400, 900):
        record = case("scan", 1000 - rate, load={"offered_qps": rate, "arrivals": "poisson"})
        record["summary"]["qps"] = rate
        record["spread"]["qps"] = None
        records.append(record)
    return records


def line(record):
    return json.dumps(record, separators=(",", ":")) + "\n"


def save(path, records):
    path.write_text("".join(map(line, records)))
    return path
