"""A full disk, a kill and a failed allocation, at steps spread over every command that writes.

Nothing that was there may be lost, and nothing half-written may pass for whole. To try more steps
of each command than CI does, set VECBENCH_FAULT_STEPS.
"""

import contextlib
import http.client
import json
import os
import re
import shutil
import tarfile
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import pytest
from fake_endpoint import fake_endpoint
from layers.servers import Server
from models.test_agent import honest, pet_row
from support import BUILD, ROOT, SANITIZED, VECBENCH, run, vecbench
from vectors import save

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizer has an allocator of its own")

FAULTS = ["full", "kill", "large", "small"]
each_fault = pytest.mark.parametrize(
    "fault", [*FAULTS[:3], pytest.param("small", marks=pytest.mark.peers)]
)
STEPS = int(os.environ.get("VECBENCH_FAULT_STEPS", 3))
JOURNALS = ["results.jsonl", "earlier.jsonl"]
TRUTH = "base.fvecs query.fvecs -k 5 --metric l2"
TASKS = "tasks.txt --engine flat --chunk-tokens 10 --reader r --endpoint {url} --retries 0 -o ."
EXPERIMENT = """\
{metric: l2, k: %d, queries: 8, rounds: 2, passes: 1, engines: graph, build-threads: 1,
 datasets: {base: base.fvecs, hold-out: 8}}"""

MEMORIES = """\
{"id": 1, "text": "red apples"}
{"id": 2, "text": "green pears"}
{"question": "which pears", "evidence": 2}"""
CATALOGUE = """\
- {name: mine, rows: 300, dim: 8, query-rows: 20, metric: l2, base: base.fvecs, query: query.fvecs,
   files: [url: "http://127.0.0.1/base.fvecs", url: "http://127.0.0.1/query.fvecs"]}
- {name: packed, rows: 300, dim: 8, metric: l2, base: base.fvecs, query: query.fvecs,
   files: [{url: "http://127.0.0.1/set.tar.gz", members: [base.fvecs, query.fvecs]}]}"""


@dataclass
class Writer:
    """`command` is tried in a folder where `earlier` has run, whose outputs it replaces."""

    command: str
    earlier: str
    plugin: str = ""


# fmt: off
WRITERS = [
    Writer("data convert base.fvecs out.fbin.gz", "data convert query.fvecs out.fbin.gz"),
    Writer("data convert base.fvecs out.h5:train", "data convert query.fvecs out.h5:test"),
    Writer("data sample base.fvecs out.npy --rows 90", "data convert query.fvecs out.npy"),
    Writer("data generate out.fbin --rows 9K --dim 9 --queries q.fbin --query-rows 9",
           "data convert query.fvecs out.fbin"),
    Writer(f"truth {TRUTH} -o out.bin", f"truth {TRUTH} -o out.bin --filter uniform:50%"),
    Writer("truth base.fvecs query.fvecs --radius 1 --metric l2 -o out.rangeres", "version"),
    Writer(f"truth {TRUTH} -o out.h5", "data convert base.fvecs out.h5"),
    Writer(f"truth {TRUTH.replace('base', 'long')} -o out.ivecs --memory 60K --checkpoint-every 0",
           f"truth {TRUTH} -o out.ivecs --rows 9"),
    Writer("data embed new.yaml out.fbin --lexical-dim 8", "data embed old.yaml out.fbin"),
    Writer("data embed new.yaml out.fbin --embedder e --endpoint {url} --retries 0", "version"),
    Writer("data fetch mine --mirror mirror --retries 0 -o sets", "version"),
    Writer("data fetch packed --mirror mirror --retries 0 -o sets", "version"),
    Writer(f"data export {TRUTH} --for ann-benchmarks -o out.hdf5", "version"),
    Writer(f"data export {TRUTH} --for big-ann -o out", "version"),
    Writer(f"data export {TRUTH} --for vectordbbench -o out", "version", "parquet.format"),
    Writer("data convert in.parquet out.parquet", "data convert base.fvecs in.parquet",
           "parquet.format"),
    Writer(f"truth {TRUTH} -o out.parquet", f"truth {TRUTH} -o out.parquet --rows 9",
           "parquet.format"),
    Writer("suite index build out.index Flat l2 verbose=0 base.fvecs 1", "version", "faiss.so"),
    Writer("ops generate add --shape 9x9 -o .", "ops generate add --shape 2 -o ."),
    Writer("report records.jsonl -o out.html", "report few.jsonl -o out.html"),
    Writer("report records.jsonl -o out.sqlite", "report few.jsonl -o out.sqlite"),
    Writer("suite randset out.fvecs 8 9000 0 1", "suite randset out.fvecs 8 9 0 1"),
    Writer("suite subset base.fvecs out.fvecs 90", "suite subset base.fvecs out.fvecs 9"),
    Writer("suite groundtruth out.ivecs base.fvecs query.fvecs l2 5 1",
           "suite groundtruth out.ivecs base.fvecs query.fvecs l2 2 1"),
]

# These add records, which differ from run to run in their timings.
RECORDERS = [
    Writer("run new.yaml -o .", "run old.yaml -o ."),
    Writer(f"bench {TRUTH} --queries 8 --rounds 1 --layer collection -o results.jsonl",
           f"bench {TRUTH} --queries 8 --rounds 1 --engine flat-int8 -o results.jsonl"),
    Writer(f"bench {TRUTH} --queries 8 --rounds 1 --engine graph --build-threads 1 --keep-index "
           "-o results.jsonl", f"bench {TRUTH} --queries 8 --rounds 1 -o results.jsonl"),
    Writer("memory memories.txt --engine flat -k 2 -o .",
           "memory memories.txt --engine flat -k 1 -o ."),
    Writer(f"agent {TASKS} -k 2", f"agent {TASKS} -k 1"),
]

# These take up what an earlier run measured, and write these files again.
EXPERIMENTERS = {
    "choose base.fvecs --time 30s --memory 8K --recall 0.5 --interpreter false -o .":
        ["candidates.yaml", "choice.yaml"],
    "demo -o .": ["demo.yaml"],
}

# These write only to the standard output.
PRINTERS = [
    "doctor", "version", "data info base.fvecs", "data list", "compare few.jsonl few.jsonl",
    "audit t.ivecs --base base.fvecs --query query.fvecs --metric l2",
    "recall t.ivecs t.ivecs -k 5", "ops inspect cases.gguf", "infiniop-test cases.gguf",
    "suite benchmark flat.index query.fvecs t.ivecs 5 50 /1x1",
]
# fmt: on


def test_every_command_is_tried():
    tried = [writer.command for writer in WRITERS + RECORDERS] + [*EXPERIMENTERS, *PRINTERS]
    tried += ["ops test", "serve"]  # by tests of their own
    names = re.findall(r"^  (\S+(?: \S+)?)  ", vecbench("--help").stdout, re.MULTILINE)
    assert len(names) > 30
    assert [name for name in names if not any(line.startswith(name) for line in tried)] == []


class Trials:
    """Gives each trial a fresh copy of one folder."""

    def __init__(self, root, fault, url=None):
        self.url = url
        self.fault, self.start, self.folder = fault, root / "start", root / "work"
        self.counter = root / "counter"
        self.folder.mkdir()
        random = np.random.default_rng(1)
        save(self.folder / "base.fvecs", random.random((300, 8)))
        save(self.folder / "long.fvecs", random.random((2000, 8)))
        save(self.folder / "query.fvecs", random.random((20, 8)))
        records = (ROOT / "tests/stored/records-1.jsonl").read_text()
        (self.folder / "records.jsonl").write_text(records)
        (self.folder / "few.jsonl").write_text(records[: len(records) // 2])
        shutil.copy(ROOT / "tests/stored/operator-cases-1.gguf", self.folder / "cases.gguf")
        (self.folder / "old.yaml").write_text(EXPERIMENT % 2)
        (self.folder / "new.yaml").write_text(EXPERIMENT % 3)
        (self.folder / "memories.txt").write_text(MEMORIES)
        (self.folder / "tasks.txt").write_text(json.dumps(pet_row()))
        (self.folder / "catalogue.yaml").write_text(CATALOGUE)
        (self.folder / "mirror/127.0.0.1").mkdir(parents=True)
        with tarfile.open(self.folder / "mirror/127.0.0.1/set.tar.gz", "w:gz") as archive:
            for name in ("base.fvecs", "query.fvecs"):
                shutil.copy(self.folder / name, self.folder / "mirror/127.0.0.1")
                archive.add(self.folder / name, name)
        (root / "scratch").mkdir()
        self.root = root
        self.env = {
            "VECBENCH_SEED": "1",
            "VECBENCH_CACHE": "cache",
            "TMPDIR": str(root / "scratch"),
        }
        self.env |= {"OMP_WAIT_POLICY": "passive", "VECBENCH_CATALOGUE": "catalogue.yaml"}

    def begin(self):
        shutil.copytree(self.folder, self.start)

    def reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.start, self.folder)

    def injecting(self, step):
        """The environment that brings the fault at this step. At step 0 it only counts."""
        self.counter.write_bytes(bytes(8))
        return self.env | {
            "LD_PRELOAD": str(BUILD / "tests/libinject.so"),
            "INJECT_FAULT": self.fault,
            "INJECT_AT": str(step),
            "INJECT_COUNTER": str(self.counter),
            "INJECT_FOLDER": str(self.root),
        }

    def run(self, command, step=None):
        env = self.env if step is None else self.injecting(step)
        return vecbench(
            *command.format(url=self.url).split(),
            cwd=self.folder,
            env=env,
            status=None if step else 0,
        )

    def count(self):
        return int.from_bytes(self.counter.read_bytes(), "little")

    def steps(self):
        """Spread over those that the last run took, each with the folder as it was at the start.

        Each fault must come. A run may take fewer steps than the last, so then it is tried sooner.
        """
        count = self.count()
        assert count
        for step in np.unique(np.linspace(0, count, STEPS + 1)[1:].round().clip(1).astype(int)):
            while True:
                self.reset()
                self.counter.write_bytes(bytes(8))
                yield step
                if self.count() >= step:
                    break
                assert self.count(), "the fault never came"
                step = self.count()

    def check_noticed(self, failures):
        """A program may do without some memory, but not without its disk or its life."""
        assert failures or self.fault in ("large", "small"), "no fault was noticed"

    def files(self):
        paths = [path for path in self.folder.rglob("*") if path.is_file()]
        named = {str(path.relative_to(self.folder)): path for path in paths}
        return {name: path.read_bytes() for name, path in named.items() if name[:6] != "cache/"}


@pytest.fixture(scope="module")
def endpoint():
    with fake_endpoint(honest) as server:
        yield server


def check_ending(trials, result, told):
    if trials.fault == "full" and result.returncode:
        assert result.returncode == 1 and "No space left" in result.stderr + result.stdout, told


@each_fault
@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.command)
def test_each_file_is_the_old_one_or_the_whole_new_one(tmp_path, endpoint, writer, fault):
    if not (BUILD / "lib/vecbench" / writer.plugin).exists():
        pytest.skip(f"needs the plug-in {writer.plugin}")
    trials = Trials(tmp_path, fault, endpoint.url)
    trials.run(writer.earlier)
    trials.begin()
    old = trials.files()
    trials.run(writer.command, step=0)
    new = trials.files()
    assert new != old
    failures = 0
    for step in trials.steps():
        result = trials.run(writer.command, step)
        told = f"step {step}: exit {result.returncode}: {result.stderr}"
        check_ending(trials, result, told)
        failures += result.returncode != 0
        found = trials.files()
        parts = [name for name in found if ".part" in name or name.endswith(".checkpoint")]
        is_littered = any(name.startswith(".vecbench-") for name in parts)
        assert not is_littered or (fault != "full" and result.returncode), told
        for name in found.keys() - parts | old.keys():
            allowed = [new.get(name), old.get(name)] if result.returncode else [new.get(name)]
            is_whole = found.get(name) in allowed
            assert is_whole, f"{name}: {told}"
        is_cached = (trials.folder / "cache").exists()
        if (parts or is_cached) and not is_littered:  # which a second run takes up
            trials.run(writer.command)
            is_complete = trials.files() == new
            assert is_complete, told
        assert result.returncode or new.keys() <= found.keys(), told
    trials.check_noticed(failures)


def whole_lines(trials):
    text = b"".join(data for name, data in trials.files().items() if name in JOURNALS)
    lines = set()
    for line in text.replace(b'{"format"', b'\n{"format"').splitlines():
        with contextlib.suppress(ValueError):
            lines.add(json.dumps(json.loads(line)))
    return lines


def check_other_files(trials, told):
    """Pages, predictions and answers."""
    for name, data in trials.files().items():
        if name.endswith(".html"):
            assert data.endswith(b"</html>\n"), f"{name}: {told}"
        elif name.endswith(".json"):
            json.loads(data)
        elif name.endswith(".jsonl") and name not in [*JOURNALS, "few.jsonl"]:
            assert [json.loads(line) for line in data.splitlines()], f"{name}: {told}"


def outline(value):
    """The fields of a record, without their values."""
    if isinstance(value, dict):
        return {name: outline(item) for name, item in value.items() if name != "flags"}
    return len(value) if isinstance(value, list) else None


def score_of(summary):
    return [summary.get(name) for name in ("recall", "success", "scored")]


def good_cases(lines):
    cases = [r for r in map(json.loads, lines) if r["record"] != "pass" and r.get("status") == "ok"]
    return [(outline(case), score_of(case["summary"]), case["dataset"]) for case in cases]


@each_fault
@pytest.mark.parametrize("writer", RECORDERS, ids=lambda writer: writer.command.split()[0])
def test_no_record_is_lost_or_false_and_the_next_run_completes(tmp_path, endpoint, writer, fault):
    trials = Trials(tmp_path, fault, endpoint.url)
    trials.run(writer.earlier)
    trials.begin()
    old = whole_lines(trials)
    trials.run(writer.command, step=0)
    wanted = good_cases(whole_lines(trials) - old)
    assert wanted
    failures = 0
    for step in trials.steps():
        result = trials.run(writer.command, step)
        told = f"step {step}: exit {result.returncode}: {result.stderr}"
        check_ending(trials, result, told)
        failures += result.returncode != 0
        check_other_files(trials, told)
        lines = whole_lines(trials)
        assert old <= lines, told
        cases = good_cases(lines - old)
        assert all(case in wanted for case in cases), told
        assert result.returncode or len(cases) == len(wanted), told
        if result.returncode:
            trials.run(writer.command)
            cases = good_cases(whole_lines(trials) - old)
            assert all(case in cases for case in wanted), told
    trials.check_noticed(failures)


@each_fault
def test_junit_is_the_old_file_or_tells_how_the_case_ended(tmp_path, fault):
    command = "ops test cases.gguf --junit out.xml"
    trials = Trials(tmp_path, fault)
    (trials.folder / "out.xml").write_text("old")
    trials.begin()
    trials.run(command, step=0)
    failures = 0
    for step in trials.steps():
        result = trials.run(command, step)
        failures += result.returncode != 0
        xml = trials.files()["out.xml"]
        told = f"step {step}: exit {result.returncode}: {result.stderr}{xml}"
        check_ending(trials, result, told)
        if xml != b"old" or not result.returncode:
            [case] = ElementTree.fromstring(xml).iter("testcase")
            assert case.find("failure") is None, told  # which would blame the kernel's answer
            assert (case.find("error") is not None) == bool(result.returncode), told
    trials.check_noticed(failures)


@pytest.mark.peers
@pytest.mark.parametrize("command", PRINTERS)
def test_a_command_that_only_prints_fails_if_that_does(tmp_path, command):
    trials = Trials(tmp_path, "full")
    trials.run(f"truth {TRUTH} -o t.ivecs")
    if "flat.index" in command:
        if not (BUILD / "lib/vecbench/faiss.so").exists():
            pytest.skip("needs the plug-in faiss.so")
        trials.run("suite index build flat.index Flat l2 verbose=0 base.fvecs 1")
    assert trials.run(command, step=0).stdout and trials.count() == 0
    words = "sh", "-c", 'exec "$@" >/dev/full', "sh", VECBENCH, *command.split()
    result = run(*words, cwd=trials.folder, env=trials.env, status=None)
    assert result.returncode in (1, 255) and "No space left" in result.stderr


def test_yaml_is_read_whole_or_not_at_all_at_every_large_allocation(tmp_path):
    trials = Trials(tmp_path, "large")
    whole = trials.run("data list", step=0).stdout
    results = [trials.run("data list", step) for step in range(1, trials.count() + 1)]
    assert all(result.returncode or result.stdout == whole for result in results)
    assert any("libyaml is out of memory" in result.stderr for result in results)
    assert not any("not YAML" in result.stderr for result in results)


@pytest.mark.parametrize(
    "command", [pytest.param(c, marks=[pytest.mark.peers] * ("demo" in c)) for c in EXPERIMENTERS]
)
def test_an_experiment_and_its_page_are_the_old_ones_or_the_whole_new_ones(tmp_path, command):
    """Its measuring is that of `run`, so it is done once, and each trial takes it up."""
    trials = Trials(tmp_path, "none")
    trials.env["VECBENCH_SYSTEMS"] = str(tmp_path)
    trials.run(command)
    new, records = trials.files(), whole_lines(trials)
    for name in [*EXPERIMENTERS[command], "report.html"]:
        (trials.folder / name).write_text("old")
    shutil.move(trials.folder / "cache", tmp_path)  # too large to copy for each trial
    trials.env["VECBENCH_CACHE"] = str(tmp_path / "cache")
    trials.begin()
    for trials.fault in FAULTS:
        trials.reset()
        trials.run(command, step=0)
        failures = 0
        for step in trials.steps():
            result = trials.run(command, step)
            told = f"{trials.fault} at step {step}: exit {result.returncode}: {result.stderr}"
            check_ending(trials, result, told)
            failures += result.returncode != 0
            found = trials.files()
            assert records <= whole_lines(trials), told
            for name in [*EXPERIMENTERS[command], "report.html"]:
                data = found[name]
                is_new = data.endswith(b"</html>\n") if ".html" in name else data == new[name]
                assert is_new or (result.returncode and data == b"old"), f"{name}: {told}"
        trials.check_noticed(failures)


def load_server(folder, env):
    """Returns how many of its calls were acknowledged: the creation, and then each batch."""
    acknowledged = 0
    with contextlib.suppress(AssertionError, OSError, http.client.HTTPException, IndexError):
        server = Server(folder, env=env)
        try:
            server.create()
            for batch in range(3):
                acknowledged += 1
                server.upsert([{"name": f"{batch} {i}", "v": [batch, i, 0, 0]} for i in range(90)])
            acknowledged += 1
        finally:
            server.process.kill()
            server.process.communicate()
    return acknowledged


@each_fault
def test_a_server_starts_again_with_every_write_that_it_acknowledged(tmp_path, fault):
    trials = Trials(tmp_path, fault)
    trials.begin()
    folder = trials.folder / "served"
    assert load_server(folder, trials.injecting(0)) == 4
    failures = 0
    for step in trials.steps():
        acknowledged = load_server(folder, trials.injecting(step))
        failures += acknowledged < 4
        server = Server(folder)
        try:
            hits = server.search(limit=1000) if acknowledged else []
            stored = {hit["id"]: hit["fields"]["v"] for hit in hits}
            batches = len(stored) // 90
            assert acknowledged - 1 <= batches <= acknowledged, step
            assert stored == {f"{b} {i}": [b, i, 0, 0] for b in range(batches) for i in range(90)}
            if not server.call("/ListVikingdbCollection"):
                server.create()
        finally:
            server.stop()
    trials.check_noticed(failures)
