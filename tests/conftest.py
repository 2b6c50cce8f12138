import signal
import subprocess

import pytest
from support import BUILD, LACK, ROOT, SANITIZED

# A shell starts background jobs with Ctrl-C ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, and away from the catalogue's addresses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VECBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("VECBENCH_MIRROR", str(tmp_path_factory.mktemp("empty-mirror")))
        patch.delenv("VECBENCH_CATALOGUE", raising=False)
        yield


@pytest.fixture
def vb(monkeypatch):
    """The Python package, on the library that was built."""
    if SANITIZED:
        pytest.skip("Python cannot load a sanitized library")
    monkeypatch.setenv("VECBENCH_LIBRARY", str(BUILD / "lib/libvecbench.so"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.syspath_prepend(ROOT / "python")
    import vecbench

    return vecbench


@pytest.fixture(scope="session")
def local_endpoint():
    """The base URL of scripts/endpoint, with its real models. For tests marked `peers`."""
    command = [ROOT / "scripts/endpoint", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            greeting = server.stdout.readline()
            assert greeting.startswith("serving ")
            yield greeting.split()[-1]
        finally:
            server.kill()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The Python package tells of a missing library by an exception."""
    try:
        return (yield)
    except Exception as failure:
        if lack := LACK.search(str(failure.__context__ or failure)):
            pytest.skip(lack[0])
        raise
