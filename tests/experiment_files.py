"""Writes experiment files, runs them and reads their records."""

import json

from support import vecbench

TINY = """\
metric: l2
time: 20ms
rounds: 2
datasets:
  - generate: gaussian
    rows: 500
    dim: 8
    query-rows: 50
engines:
  - flat
"""


def run(folder, text, *options, **run_options):
    (folder / "x.yaml").write_text(text)
    return vecbench("run", "x.yaml", "-o", "out", *options, cwd=folder, **run_options)


def listed(folder, text, *options):
    """The lines of a dry run that are cases, with single spaces."""
    lines = run(folder, text, "--dry-run", *options).stdout.split("\n\n")[0].splitlines()
    return [" ".join(line.split()) for line in lines[1:]]


def records(folder, kind, name="results.jsonl"):
    lines = (folder / name).read_text().splitlines()
    found = [json.loads(line) for line in lines if line.endswith("}")]
    return [record for record in found if record["record"] == kind]
