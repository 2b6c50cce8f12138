import pytest
from layers.servers import Server
from measure.conftest import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Its cases keep their stored data in `bench.scratch`, which must be empty afterwards."""
    bench = Bench(tmp_path)
    bench.scratch = tmp_path / "scratch"
    bench.scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(bench.scratch))
    yield bench
    assert not list(bench.scratch.iterdir())


@pytest.fixture
def serve(tmp_path):
    """Starts `vecbench serve` with these arguments, always on the same folder."""
    started = []

    def start(*arguments, **options):
        started.append(Server(tmp_path / "served", *arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()
