import tempfile
from pathlib import Path

import pytest
from engine_cases import make_data
from servers import is_tidy, wait_for


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_data(tmp_path_factory.mktemp("systems"))


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """Each test's TMPDIR, where no file or process may be left. Root's PostgreSQL runs as another
    user, who could not enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        monkeypatch.setenv("TMPDIR", str(folder))
        yield folder
        wait_for(lambda: is_tidy(folder), 30)
