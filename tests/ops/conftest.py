import pytest
from support import vecbench


@pytest.fixture(autouse=True, scope="module")
def plain_surroundings(tmp_path_factory):
    """No installed libinfiniop, and no threads that spin on a busy machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("OMP_WAIT_POLICY", "passive")
        patch.delenv("INFINI_ROOT", raising=False)
        patch.delenv("LD_LIBRARY_PATH", raising=False)
        yield


@pytest.fixture(scope="session")
def standard(tmp_path_factory):
    """The folder of the standard cases."""
    folder = tmp_path_factory.mktemp("standard")
    vecbench("ops", "generate", "all", "-o", folder)
    return folder
