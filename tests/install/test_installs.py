"""Every way to install, each used away from the checkout."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import BUILD, ROOT, run, vecbench

pytestmark = pytest.mark.peers
BUILT_HERE = ["cmake", "tarball", "deb"]
BUILT_BY_PIP = ["git", "wheel"]


def commit_the_checkout(folder):
    """A repository of the files as they are now, committed or not, and its URL for pip."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", "build-*", ".*"))
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "-m", "Test")
    return f"git+file://{folder}@{run(*git, 'rev-parse', 'HEAD').stdout.strip()}"


def pip_install(prefix, source, cache):
    run(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = sys.executable, "-m", "pip", "--python", prefix / "bin/python"
    run(*pip, "install", source, env={"PIP_CACHE_DIR": str(cache)}, timeout=1200)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ["VECBENCH_LIBRARY", "VECBENCH_PLUGIN_PATH", "PYTHONPATH", "PIP_NO_CACHE_DIR"]:
            patch.delenv(name, raising=False)
        folder = tmp_path_factory.mktemp("installs")
        yield folder
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def prefixes(home):
    # Moved afterwards, so that nothing can rest on where it was installed.
    run("cmake", "--install", BUILD, "--prefix", home / "first")
    (home / "first").rename(home / "cmake")

    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", home / "packages", timeout=900)
    [tarball], [deb] = home.glob("packages/*.tar.gz"), home.glob("packages/*.deb")
    run("tar", "-xf", tarball, "-C", home)
    run("dpkg-deb", "--extract", deb, home / "deb")

    # pip keeps the wheel that it builds from a commit, which saves building another.
    pip_install(home / "git", commit_the_checkout(home / "repository"), home / "cache")
    shutil.rmtree(home / "repository")
    [wheel] = home.glob("cache/wheels/**/vecbench-*.whl")
    pip_install(home / "wheel", wheel, home / "cache")

    moved = {"tarball": home / tarball.name.removesuffix(".tar.gz"), "deb": home / "deb/usr"}
    return {way: moved.get(way, home / way) for way in BUILT_HERE + BUILT_BY_PIP}


def test_each_runs_the_demo(prefixes, home):
    def demo(way):
        run(prefixes[way] / "bin/vecbench", "demo", "-o", f"demo-{way}", cwd=home, timeout=1200)
        assert "<svg" in (home / f"demo-{way}/report.html").read_text()
        lines = (home / f"demo-{way}/results.jsonl").read_text().splitlines()
        return {r["status"] for r in map(json.loads, lines) if r["record"] == "case"}

    # The first fills the cache, and the others then run together.
    first, *others = prefixes
    assert demo(first) == {"ok"}
    with ThreadPoolExecutor(len(others)) as pool:
        assert list(pool.map(demo, others)) == [{"ok"}] * len(others)


def abilities(facts):
    """The features that work, and the engines whose plug-ins load: those have a summary."""
    features = {feature["name"] for feature in facts["features"] if feature["available"]}
    return features | {e["name"] for e in facts["engines"] if e["plugin"] and e["summary"]}


def expected_abilities(way):
    built = abilities(json.loads(vecbench("doctor", "--json").stdout))
    assert {"pgvector", "faiss", "hdf5"} <= built
    asked_for = ("faiss", "hnswlib", "parquet", "cuda", "cuvs")  # from scripts/plugins
    return {name for name in built if way in BUILT_HERE or not name.startswith(asked_for)}


@pytest.mark.parametrize("way", BUILT_HERE + BUILT_BY_PIP)
def test_each_finds_its_own_files(prefixes, home, way):
    prefix = prefixes[way]
    program = prefix / "bin/vecbench"
    facts = json.loads(run(program, "doctor", "--json", cwd=home).stdout)
    for name in ["plugins", "experiments"]:
        assert facts["folders"][name].startswith(str(prefix))
    assert abilities(facts) == expected_abilities(way)
    assert all(e["plugin"].startswith(str(prefix)) for e in facts["engines"] if e["plugin"])

    assert "Cases: " in run(program, "run", "smoke", "--dry-run", cwd=home).stdout
    assert str(ROOT).encode() + b"/build" not in program.read_bytes()
    page = run("man", "--where", "vecbench-truth", env={"MANPATH": f"{prefix}/share/man"}).stdout
    assert page.startswith(str(prefix))
    zsh = "vendor-completions" if way == "deb" else "site-functions"
    assert (prefix / "share/zsh" / zsh / "_vecbench").is_file()
    assert (prefix / "share/bash-completion/completions/vecbench").is_file()

    # The python engine's process needs the installed library and package.
    data = home / f"{way}.fbin"
    run(program, "data", "generate", data, "--rows", 300, "--dim", 8)
    flags = "--engine", "python", "--metric", "l2", "--rounds", 1, "--json"
    flags += "--set", "class=faiss", "--set", "key=Flat", "--set", f"interpreter={sys.executable}"
    record = json.loads(run(program, "bench", data, data, *flags, cwd=home).stdout)
    assert record["summary"]["recall"] == 1


@pytest.mark.parametrize("way", BUILT_HERE)
def test_the_drop_in_programs_are_there(prefixes, home, way):
    run(prefixes[way] / "libexec/vecbench/randset", home / f"{way}.fvecs", 4, 10, 0, 1)
    assert (home / f"{way}.fvecs").stat().st_size == 10 * (4 + 4 * 4)
    assert "--atol" in run(prefixes[way] / "bin/infiniop-test", "--help", status=None).stdout


def test_apt_can_meet_what_the_deb_asks_for(prefixes, home):
    [deb] = home.glob("packages/*.deb")
    assert "Inst vecbench" in run("apt-get", "install", "--simulate", deb).stdout
    assert "libglib2.0" in run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "libcurl4" in run("dpkg-deb", "--field", deb, "Recommends").stdout


@pytest.mark.parametrize("way", BUILT_BY_PIP)
def test_pip_brings_the_python_package(prefixes, home, way):
    code = "import vecbench; print(vecbench.truth([[5], [1], [3]], [[0]], 2).ids.tolist())"
    assert run(prefixes[way] / "bin/python", "-c", code, cwd=home).stdout == "[[1, 2]]\n"


@pytest.mark.parametrize("way", BUILT_HERE)
def test_a_c_program_finds_the_library(prefixes, tmp_path, way):
    prefix, source = prefixes[way], ROOT / "tests/install/user"
    run("cmake", "-S", source, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "nearest").stdout == "1 2\n"

    [description] = prefix.glob("lib*/**/pkgconfig/vecbench.pc")
    env = {"PKG_CONFIG_PATH": os.fspath(description.parent)}
    flags = run("pkg-config", "--cflags", "--libs", "vecbench", env=env).stdout.split()
    run("cc", source / "nearest.c", *flags, "-o", tmp_path / "plain")
    env = {"LD_LIBRARY_PATH": os.fspath(description.parent.parent)}
    assert run(tmp_path / "plain", env=env).stdout == "1 2\n"
