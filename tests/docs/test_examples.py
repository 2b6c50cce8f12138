"""Runs each page's vecbench commands in order, on small stand-ins for the files that they name.

Those that cannot run here are left to test_references.py, which checks their flags."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from fake_endpoint import completion, embeddings, fake_endpoint
from manual import PAGES, blocks, commands
from support import BUILD, LACK, ROOT, VECBENCH, run, vecbench
from vectors import save

DIM = 8  # of the fake endpoint's vectors
PROGRAMS = r"(build/bin/)?(vecbench|infiniop-test) |curl "
NOT_RUN = {
    "a download": r"data fetch|cohere/",
    "a GPU": r"cuda|--nvidia",
    "a system or a package": r"--engine (openviking|pgvector|python)",
    "another benchmark's files": r"vecbench agent",
    "the sweep of a dry run": r"--schema faiss-suite",
    "a test of its own": r"vecbench demo|leaky_relu|serve .*&$",
}
NEEDS_PLUGINS = r"--engine (faiss|hnswlib)"


def fewer(count):
    return str(int(count[1]) * {"K": 1000, "M": 1000_000}[count[2]] // 10_000)


# A pattern, and what makes its command quick and safe from a busy machine's pauses.
SHRINK = [
    (r"^build/bin/", ""),
    (r"generate embeddings.npy --rows \S+ --dim \d+", "generate embeddings.npy --rows 900 --dim 8"),
    (r"(--rows|--grow) \S+", lambda flag: re.sub(r"(\d+)([KM])", fewer, flag[0])),
    (r"(vecbench choose .*) --time \S+", r"\1"),
    (r"(vecbench choose )", r"\1--time 5s --interpreter false "),
    (r"(vecbench bench )", r"\1--time 20ms --rounds 1 "),
    (r"--p99-limit \S+", "--p99-limit 10s"),
    (r"IVF1024", "IVF16"),
    (r"(run mine.yaml -o (before|after))", r"\1 --with time=10ms --with rounds=2"),
    (r"(vecbench run (?!.*(--dry-run|time=10ms)).*)", r"\1 --dry-run"),
    (r"ops generate all", "ops generate gemm --shape 4x4 --shape 4x4"),
    (r"(vecbench compare before) after", r"\1 before"),
    (r"^curl ", "curl --fail --noproxy '*' "),
]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    random = np.random.default_rng(5)
    rows = random.integers(1, 256, (10_200, DIM)).astype(np.uint8)
    base, queries = rows[:900], rows[-200:]
    for suffix in ("fvecs", "fbin", "u8bin"):
        dtype = np.uint8 if suffix == "u8bin" else np.float32
        save(folder / f"base.{suffix}", base.astype(dtype))
        save(folder / f"query.{suffix}", queries.astype(dtype))
    for name in ("embeddings.npy", "docs.npy", "articles.npy", "base-1.fbin", "base-2.fbin"):
        save(folder / name, (rows if name == "articles.npy" else base).astype(np.float32))
    np.save(folder / "questions.npy", queries.astype(np.float32))
    save(folder / "bigann_base.bvecs.gz", rows[:10_000])
    save(folder / "bigann_query.bvecs.gz", queries)

    lines = [f"word{a} word{b} word{c}" for a, b, c in rows[:1200, :3]]
    (folder / "corpus.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in lines))
    for name in ("notes.txt", "questions.txt"):
        (folder / name).write_text("\n".join(lines[: len(queries)]) + "\n")
    (folder / "documents.csv").write_text("lang,day\n" + "en,2024-05-01\nfr,2023-05-01\n" * 450)
    shutil.copy(ROOT / "tests/memory/samples/locomo.json", folder / "locomo10.json")
    (folder / "experiments").symlink_to(ROOT / "experiments")
    for name in ("out", "monday", "tuesday"):
        (folder / name).mkdir()
        shutil.copy(ROOT / "tests/stored/records-1.jsonl", folder / name / "results.jsonl")
    for name in ("truth.bin", "groundtruth.ivecs", "answers.ivecs"):
        vecbench(
            "truth", "base.fvecs", "query.fvecs", "-o", name, "-k", 100, "--metric=l2", cwd=folder
        )
    return folder


def add_hdf5(folder, name):
    files = [folder / "base.fvecs", folder / "query.fvecs"]
    vecbench(
        "data", "export", *files, "--for=ann-benchmarks", "--metric=cosine", "-o", folder / name
    )


def answer(body):
    return embeddings(body["input"]) if "input" in body else completion("yes")


@contextlib.contextmanager
def served(command, folder):
    """Gives the address of a `vecbench serve`, which is on a port of the system's choosing."""
    words = shlex.split(re.sub(r"--port \d+", "--port 0", command))[1:]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([VECBENCH, *words], cwd=folder, **output) as server:
        try:
            greeting = server.stdout.readline()
            if LACK.search(greeting) or not shutil.which("curl"):
                pytest.skip("needs the server and curl")
            yield re.search(r"127\.0\.0\.1:\d+", greeting)[0]
        finally:
            server.kill()


def runnable(page, with_plugins):
    left_out = "|".join([*NOT_RUN.values(), *([] if with_plugins else [NEEDS_PLUGINS])])
    return [c for c in commands(page) if re.match(PROGRAMS, c) and not re.search(left_out, c)]


def examples():
    for page in PAGES:
        plain, whole = runnable(page, False), runnable(page, True)
        if plain:
            yield pytest.param(page, plain, id=page.name)
        if whole != plain:
            yield pytest.param(page, whole, id=f"{page.name}-plugins", marks=pytest.mark.peers)


@pytest.mark.parametrize("page, shown", list(examples()))
def test_the_commands_run(stand_ins, tmp_path, page, shown):
    folder = shutil.copytree(stand_ins, tmp_path / "here", symlinks=True)
    for experiment in blocks(page, "yaml")[:1]:
        (folder / "mine.yaml").write_text(experiment)
    env = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "VECBENCH_SYSTEMS": str(tmp_path)}
    with contextlib.ExitStack() as stack:
        endpoint, server = stack.enter_context(fake_endpoint(answer)).url, None
        for command in shown:
            if command.startswith("vecbench serve"):
                server = stack.enter_context(served(command, folder))
                continue
            for name in re.findall(r"(?:audit|bench) (\S+\.hdf5)", command):
                add_hdf5(folder, name)
            for pattern, replacement in SHRINK:
                command = re.sub(pattern, replacement, command)
            # Every address becomes that of a server which this test started.
            command = re.sub(r"\w+://\S+|\bURL\b", endpoint, command)
            if command.startswith("curl"):
                command, count = re.subn(r"localhost:\d+", server, command)
                assert count == 1, command
            result = run("bash", "-c", command, cwd=folder, env=env, status=None)
            told = result.stdout + result.stderr
            if result.returncode and (lack := LACK.search(told)):
                pytest.skip(lack[0])
            assert result.returncode == 0, f"{command}\n{told}"


@pytest.mark.peers
def test_the_python_example(vb, stand_ins, tmp_path, capsys, monkeypatch):
    folder = shutil.copytree(stand_ins, tmp_path / "here", symlinks=True)
    add_hdf5(folder, "sift.hdf5")
    monkeypatch.chdir(folder)
    exec(blocks(ROOT / "docs/python.md", "python")[0], {})
    assert float(capsys.readouterr().out) > 0.9
