import subprocess
from pathlib import Path

import pytest

from tests import small_disk


@pytest.mark.timeout(300)
def test_the_cases_of_a_small_disk(tmp_path):
    if not small_disk.available(tmp_path):
        pytest.skip("no tmpfs can be mounted here")
    cases = Path(__file__).with_name("small_disk_cases.py")
    command = small_disk.python_inside("-m", "pytest", "-q", f"--basetemp={tmp_path / 'inside'}", cases)
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
