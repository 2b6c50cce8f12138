import pytest
from support import BUILD


@pytest.fixture
def emulator(monkeypatch):
    """Puts the emulated plug-ins before the real ones."""
    folder = BUILD / "tests/gpu/plugins"
    if not (folder / "cuda.so").exists():
        pytest.skip("the GPU plug-ins are not built: run scripts/plugins cuda")
    monkeypatch.setenv("VECBENCH_PLUGIN_PATH", str(folder))
    return folder
