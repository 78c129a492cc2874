import shutil

import pytest


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Every test here has the same path, emptied, so that the paths in a staged scene hold for each cell."""
    (folder := tmp_path_factory.getbasetemp() / "cell").mkdir(0o700)
    yield folder
    folder.rename(used := tmp_path_factory.mktemp("used") / "cell")
    shutil.rmtree(used, ignore_errors=True)
