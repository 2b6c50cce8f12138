"""`data list`, `data fetch` and public sets in experiments. All requests go to a local mirror."""

import gzip
import hashlib
import io
import json
import os
import pty
import ssl
import subprocess
import tarfile
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from mirror import Mirror
from support import BUILD, VECBENCH, run, vecbench
from vectors import encode, load

BASE = np.random.default_rng(1).random((500, 16), "f4")
QUERIES = np.random.default_rng(2).random((20, 16), "f4")
BYTES = encode(BASE, ".fbin")
DEEP = "/storage.yandexcloud.net/yandex-research/ann-datasets/DEEP/"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    with Mirror() as server:
        monkeypatch.setenv("VECBENCH_MIRROR", server.url)
        monkeypatch.setenv("VECBENCH_CACHE", str(tmp_path))
        monkeypatch.setenv("VECBENCH_CATALOGUE", str(tmp_path / "catalogue.yaml"))
        monkeypatch.setenv("no_proxy", "*")
        server.files["/127.0.0.1/base.fbin"] = BYTES
        server.files["/127.0.0.1/query.fbin"] = encode(QUERIES, ".fbin")
        describe()
        yield server


def describe(files=None, name="mine", **base):
    plain = [{"url": "http://127.0.0.1/base.fbin", **base}, {"url": "http://127.0.0.1/query.fbin"}]
    entry = {"name": name, "rows": 500, "dim": 16, "query-rows": 20, "metric": "cosine"}
    entry |= {"base": "base.fbin", "query": "query.fbin", "files": files or plain}
    Path(os.environ["VECBENCH_CATALOGUE"]).write_text(json.dumps([entry]))


def fetch(*flags, name="mine"):
    return json.loads(vecbench("data", "fetch", name, "--json", *flags).stdout)


def refusal(*flags, name="mine", status=1):
    return vecbench("data", "fetch", name, *flags, status=status).stderr


def left_in(folder):
    return sorted(str(path.relative_to(folder / "sets")) for path in (folder / "sets").rglob("*"))


def listing():
    lines = vecbench("data", "list", "--json").stdout.splitlines()
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def test_a_set_is_fetched_once_and_listed(mirror, tmp_path):
    describe(md5=hashlib.md5(BYTES).hexdigest(), sha256=hashlib.sha256(BYTES).hexdigest())
    sets = listing()
    assert {"sift-1m", "glove-100", "deep-10m", "wiki-all-1m", "wiki-all-10m"} < set(sets)
    assert not sets["mine"]["fetched"] and not mirror.requests
    assert np.array_equal(load(Path(fetch()["base"])), BASE)
    assert left_in(tmp_path) == ["mine", "mine/base.fbin", "mine/query.fbin"]
    assert fetch(name="MINE") == listing()["mine"] and len(mirror.requests) == 2
    assert "did you mean 'sift-1m'" in refusal(name="sift1m", status=2)
    (tmp_path / "sets/mine/query.fbin").unlink()
    assert "has no query.fbin" in refusal()


def test_redirects_cuts_stalls_and_busy_servers_are_ridden_out(mirror):
    mirror.faults = [("redirect", None), ("cut", 1001), ("status", 503), ("stall", 5001)]
    assert Path(fetch("--stall", "0.5s")["base"]).read_bytes() == BYTES
    assert not mirror.faults and mirror.requests[1][0] == "/moved/127.0.0.1/base.fbin"
    assert mirror.requests[4][1].startswith("bytes=")


@pytest.mark.parametrize("seed", range(4))
def test_any_cuts_give_the_same_bytes(mirror, seed):
    cuts = np.random.default_rng(seed).integers(2, 3000, 8)
    mirror.has_ranges = seed > 0
    mirror.faults = [("cut", int(cut)) for cut in (cuts if seed else np.sort(cuts))]
    assert Path(fetch("--retries", 1)["base"]).read_bytes() == BYTES


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_later_fetch_resumes_unless_the_file_has_changed(mirror, tmp_path, is_replaced):
    mirror.faults = [("cut", 9001), ("status", 500)]
    assert "fetching again resumes" in refusal("--retries", 0)
    assert not (tmp_path / "sets/mine").exists()
    served = mirror.files["/127.0.0.1/base.fbin"] = encode(BASE + is_replaced, ".fbin")
    assert Path(fetch()["base"]).read_bytes() == served
    assert mirror.requests[2][1] == "bytes=9000-"


def test_a_killed_fetch_shows_progress_and_is_resumed_by_one_that_waited(mirror, tmp_path):
    mirror.faults = [("cut", 4001), ("status", 503), ("stall", 5001)]
    part = tmp_path / "sets/mine.part/base.fbin.part"
    screen, terminal = pty.openpty()
    command = [VECBENCH, "data", "fetch", "mine"]
    with subprocess.Popen(command, stderr=terminal) as first:
        deadline = time.monotonic() + 60
        while not (part.exists() and part.stat().st_size == 9001) and time.monotonic() < deadline:
            time.sleep(0.01)
        shown = os.read(screen, 4096)
        second = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        first.kill()
    os.close(screen), os.close(terminal)
    assert b"%" in shown and b"base.fbin" in shown
    assert second.wait(60) == 0 and mirror.requests[3][1] == "bytes=9000-"
    assert (tmp_path / "sets/mine/base.fbin").read_bytes() == BYTES


@pytest.mark.parametrize(
    ("keys", "faults", "message"),
    [
        (
            {"md5": "0" * 32},
            [],
            f"base.fbin: checksum mismatch: its MD5 is {hashlib.md5(BYTES).hexdigest()}",
        ),
        ({"sha256": "0" * 64}, [], "base.fbin: checksum mismatch: its SHA-256"),
        ({"bytes": 5}, [], "base.fbin: has 32008 bytes, expected 5"),
        ({}, [("status", 404)], "base.fbin: The requested URL returned error: 404"),
        ({}, [("redirect", "/loop")] * 20, "redirects"),
        ({}, [("stall", 0)], "nothing arrived for 0.1 s"),
        ({"prefix": True}, [("shift", 4)], "another range"),
    ],
)
def test_a_failure_names_the_file_and_leaves_nothing(mirror, tmp_path, keys, faults, message):
    describe(**keys)
    mirror.faults = list(faults)
    assert message in refusal("--retries", 0, "--stall", "0.1s" if "arrived" in message else "1m")
    assert left_in(tmp_path) == []


def test_an_error_page_is_no_dataset_and_a_password_is_not_shown(mirror, tmp_path):
    mirror.files["/127.0.0.1/base.fbin"] = b"<html>Sign in to this network</html>"
    assert "base.fbin" in refusal()
    assert left_in(tmp_path) == ["mine.part", "mine.part/query.fbin"]
    mirror.faults = [("status", 403)]
    told = refusal("--mirror", mirror.url.replace("://", "://me:hunter2@"))
    assert "403" in told and "hunter2" not in told


def test_the_built_in_checksums_and_shapes_are_enforced(mirror, tmp_path):
    mirror.files["/ftp.irisa.fr/local/texmex/corpus/siftsmall.tar.gz"] = b"other"
    assert "expected 0b8324a7a82d7f2663d7dcbd57642df7" in refusal(name="siftsmall")
    for rows in (59999, 60000):
        with h5py.File(stream := io.BytesIO(), "w") as file:
            file.create_dataset("train", (rows, 784), "f4", chunks=True)
            file["test"] = np.ones((2, 784), "f4")
        mirror.files["/ann-benchmarks.com/fashion-mnist-784-euclidean.hdf5"] = stream.getvalue()
        if rows < 60000:
            assert "has 59999 rows, expected 60000" in refusal(name="fashion-mnist")
    assert fetch(name="fashion-mnist")["fetched"]


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_prefix_is_a_range_with_its_header_put_right(mirror, has_ranges):
    rows = np.random.default_rng(3).random((300, 96), "f4")
    mirror.files[DEEP + "base.1B.fbin"] = np.array([10**9, 96], "<u4").tobytes() + rows.tobytes()
    mirror.files[DEEP + "query.public.10K.fbin"] = encode(rows[:5], ".fbin")
    mirror.has_ranges, mirror.faults = has_ranges, [("cut", 3)]
    found = fetch("--rows", 100, name="deep-1b")
    assert Path(found["base"]).read_bytes() == encode(rows[:100], ".fbin") and not found["truth"]
    assert mirror.requests[1][1] == f"bytes=2-{8 + 100 * 96 * 4 - 1}"
    assert "expected 153608" in refusal("--rows", 400, name="deep-1b")
    assert "only whole" in refusal("--rows", 100, name="sift-1m", status=2)


def test_a_folder_is_a_mirror(mirror, tmp_path):
    (tmp_path / "my mirror/127.0.0.1").mkdir(parents=True)
    for path, content in mirror.files.items():
        (tmp_path / "my mirror" / path[1:]).write_bytes(content)
    describe(prefix=True)
    found = fetch("--mirror", tmp_path / "my mirror", "-o", tmp_path / "here", "--rows", 7)
    assert found["base"] == str(tmp_path / "here/mine-first-7/base.fbin") and not mirror.requests
    assert np.array_equal(load(Path(found["base"])), BASE[:7])


def serve_archive(mirror, members, mode="w:gz", keep=None):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode=mode) as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size, member.mode = len(content), 0o4777
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    mirror.files["/127.0.0.1/set.tar"] = stream.getvalue()[:keep]
    describe([{"url": "http://127.0.0.1/set.tar", "members": ["base.fbin", "query.fbin"]}])


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_only_the_named_files_leave_an_archive(mirror, tmp_path, mode):
    strays = [("../../escaped", b"x"), (f"{tmp_path}/escaped", b"x")]
    wanted = [("up/base.fbin", BYTES), ("../query.fbin", encode(QUERIES, ".fbin"))]
    serve_archive(mirror, [*strays, ("up", (tarfile.SYMTYPE, str(tmp_path))), *wanted], mode)
    base = Path(fetch()["base"])
    assert base.read_bytes() == BYTES and not base.stat().st_mode & 0o4111
    assert left_in(tmp_path) == ["mine", "mine/base.fbin", "mine/query.fbin"]
    assert sorted(os.listdir(tmp_path)) == ["catalogue.yaml", "sets"]


@pytest.mark.parametrize(
    ("members", "keep", "message"),
    [
        ([("base.fbin", BYTES)], None, "holds no query.fbin"),
        ([("a/base.fbin", BYTES), ("b/base.fbin", BYTES)], None, "holds base.fbin twice"),
        ([("base.fbin", (tarfile.SYMTYPE, "other"))], None, "its base.fbin is not a regular file"),
        ([("base.fbin", (tarfile.LNKTYPE, "other"))], None, "its base.fbin is not a regular file"),
        ([("base.fbin", BYTES)], 9000, "cannot be unpacked"),
    ],
    ids=["lacking", "twice", "symlink", "link", "cut"],
)
def test_a_bad_archive_is_refused(mirror, tmp_path, members, keep, message):
    serve_archive(mirror, members, keep=keep)
    assert f"set.tar: {message}" in refusal() and left_in(tmp_path) == []


def test_an_archive_with_one_wrong_bit_is_refused(mirror, tmp_path):
    """The bit is in a stored block, where only gzip's CRC can show it."""
    serve_archive(mirror, [("base.fbin", BYTES), ("query.fbin", encode(QUERIES, ".fbin"))], "w")
    padded = mirror.files["/127.0.0.1/set.tar"] + bytes(3 << 20)  # far past the archive's end
    packed = bytearray(gzip.compress(padded, compresslevel=0))
    packed[packed.index(BYTES[8:24])] ^= 1
    mirror.files["/127.0.0.1/set.tar"] = bytes(packed)
    assert "the gzip data is damaged" in refusal() and left_in(tmp_path) == []


@pytest.mark.peers
def test_https_needs_a_trusted_certificate_and_never_leads_to_http(mirror, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", *words.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Mirror(tls) as secure:
        secure.files = mirror.files
        assert "certificate" in refusal("--mirror", secure.url) and not secure.requests
        monkeypatch.setenv("LD_PRELOAD", str(BUILD / "tests/libtrust.so"))
        monkeypatch.setenv("TRUSTED", str(certificate))
        secure.faults = [("redirect", f"{mirror.url}/127.0.0.1/base.fbin")]
        assert "to an address that is not https" in refusal("--mirror", secure.url)
        assert len(secure.requests) == 1 and not mirror.requests and left_in(tmp_path) == []
        secure.faults = [("redirect", f"{secure.url}/moved/127.0.0.1/base.fbin")]
        assert Path(fetch("--mirror", secure.url)["base"]).read_bytes() == BYTES


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"as": "../x"}, "no plain name"),
        ({"name": "a/b"}, "no plain name"),
        ({"name": "sift-1m"}, "already a set"),
        ({"sha265": "0"}, "did you mean 'sha256'"),
    ],
)
def test_a_bad_catalogue_is_refused(mirror, keys, message):
    describe(**keys)
    told = vecbench("data", "list", status=2).stderr
    assert "catalogue.yaml:1" in told and message in told


def run_experiment(folder, datasets, *flags, status=0):
    text = f"datasets: {datasets}\nengines: [flat]\nk: [1, 5]\nrounds: 1\ntime: 0.01\n"
    (folder / "e.yaml").write_text(text)
    return vecbench("run", folder / "e.yaml", "-o", folder / "out", *flags, status=status)


def test_an_experiment_fetches_only_what_it_runs(mirror, tmp_path):
    describe(prefix=True)
    planned = run_experiment(tmp_path, "[glove-100, mine]", "--dry-run").stdout
    assert "glove-100 1183514 x 100" in planned and "cosine" in planned and not mirror.requests
    datasets = "[{public: mine, rows: 100}, deep-1b]"
    assert "2 ok, 2 unsupported" in run_experiment(tmp_path, datasets, "--memory", "1G").stdout
    assert [asked for _, asked in mirror.requests] == ["bytes=0-6407", None]
    records = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    case = next(record for record in records if record.get("status") == "ok")
    assert (case["dataset"]["name"], case["dataset"]["rows"]) == ("mine", 100)
    assert case["metric"] == "cosine" and case["summary"]["recall"] == 1
    assert "already done" in run_experiment(tmp_path, datasets, "--memory", "1G").stderr


def test_an_experiment_takes_other_data_and_tries_a_missing_set_once(mirror, tmp_path):
    flags = "--with", "public=siftsmall"
    told = run_experiment(tmp_path, "{base: a.npy, hold-out: 5, metric: ip}", *flags, status=1)
    assert told.stdout.count("l2 k=") == 2 and "404" in told.stdout and len(mirror.requests) == 1
    assert "did you mean 'glove-100'" in run_experiment(tmp_path, "glove100", status=2).stderr
