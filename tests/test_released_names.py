"""Every released setting, command, tool argument, flag, route, metric and import is still there."""

from pathlib import Path

from gateway.cli.monitor import serve
from tests.fixtures import public_names


async def test_no_released_name_or_signature_is_gone(rig):
    released = Path(public_names.__file__).with_name("released-names.txt").read_text("utf-8").splitlines()
    present = await public_names.of_gateway(rig, serve) | public_names.of_imports()
    assert [name for name in released if name not in present] == []
