import asyncio
import subprocess
import sys

import pytest

from adapters.contract import Misconfigured
from adapters.matrix.accounts import canonical, objection
from adapters.matrix.adapter import MatrixAdapter
from adapters.matrix.spec import MATRIX, MatrixSettings
from adapters.spec import Surroundings
from tests.adapters.matrix.acts import Operator
from tests.fakes.matrix import PASSWORD
from tests.fakes.socks import socks_proxy


async def findings(matrix, token=None, state=None):
    settings = MatrixSettings(matrix_url=f"{matrix.url}/_matrix/client/", matrix_token=token or matrix.token)
    found = await MATRIX.check(settings, Surroundings(None, state or matrix.state))
    return [(each.status, each.detail) for each in found]


async def test_a_rejected_token_names_its_cause_also_later_on(matrix, host):
    running = asyncio.create_task(matrix.adapter().run(host))
    await host.until(lambda: host.is_connected)
    old, matrix.token = matrix.token, "another"
    matrix.dm(101)
    with pytest.raises(Misconfigured, match=r"rejected the token: Invalid access token.*sidegate setup"):
        await running
    ((status, detail),) = await findings(matrix, old)
    assert status == "failed" and "Invalid access token" in detail and old not in detail


async def test_an_outage_is_reported_and_outlasted(matrix, host):
    matrix.down = True
    await matrix.say(101, matrix.dm(101), "meanwhile")
    async with host.running(matrix.adapter(), wait=False):
        assert "HTTP 502" in (await host.until(lambda: host.outages))[0]
        matrix.down = False
        assert (await host.next()).text == "meanwhile"


async def test_the_device_is_signed_once_and_its_keys_are_private(matrix, host):
    assert (await findings(matrix))[1] == ("ok", "The device's keys will be made at the first start")
    for _ in range(2):
        async with host.running(matrix.adapter()):
            assert len(matrix.keys["one_time_keys"]) == 50
    assert (await findings(matrix))[1] == ("ok", "The device DEVICE is cross-signed")
    modes = sorted(each.stat().st_mode & 0o777 for each in (matrix.state, *matrix.state.iterdir()))
    assert modes == [0o600, 0o600, 0o700]


async def test_a_token_whose_keys_are_elsewhere_is_refused_and_they_stay(matrix, host, bot, tmp_path):
    before = dict(matrix.keys)
    with pytest.raises(Misconfigured, match="keys are not in the data folder"):
        await MatrixAdapter(matrix.url, matrix.token, Surroundings(None, tmp_path)).run(host)
    assert matrix.keys == before
    assert (await findings(matrix, state=tmp_path))[1][0] == "failed"


@pytest.mark.parametrize(("answer", "status"), [("Y", "ok"), ("", "warning")])
async def test_setup_logs_in_and_replaces_an_identity_only_if_told_to(matrix, host, answer, status):
    matrix.keys["master_key"] = {"keys": {"ed25519:other": "other"}}
    operator = Operator(matrix.url, "bot", "wrong", "bot:example.org", PASSWORD, answer)
    values = await asyncio.to_thread(MATRIX.ask, operator, Surroundings(None, matrix.state))
    assert (values.pop("matrix_token").get_secret_value(), values) == (
        matrix.token,
        {"matrix_url": matrix.url},
    )
    assert "Invalid username or password" in operator.asked[3][0]
    assert [secret for _, secret in operator.asked] == [False, False, True, False, True, False]
    async with host.running(matrix.adapter()):
        assert (await findings(matrix))[1][0] == status


async def test_the_proxy_is_used(matrix, host):
    async with socks_proxy(matrix.port) as (port, asked):
        around = Surroundings(f"socks5://127.0.0.1:{port}", matrix.state)
        async with host.running(MatrixAdapter(matrix.url, matrix.token, around)):
            assert set(asked) == {(5, "127.0.0.1")}


@pytest.mark.parametrize(
    ("typed", "fits"),
    [("@Ann:Example.org", True), ("ann:example.org:8448", True), ("@ann", False), ("role:1", False)],
)
def test_an_account_needs_its_server(typed, fits):
    assert (objection(canonical(typed), as_owner=False) is None) == fits
    assert not fits or canonical(typed).startswith("@ann:example.org")


def test_the_library_is_not_imported_with_the_settings():
    code = "import sys, gateway.cli.platforms; sys.exit('nio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_doctor_says_how_to_lift_the_rate_limit_until_it_is_off(matrix):
    async def fixes(limited):
        settings = MatrixSettings(matrix_url=matrix.url, matrix_token=matrix.token, matrix_rate_limit=limited)
        return " ".join(each.fix for each in await MATRIX.check(settings, Surroundings(None, matrix.state)))

    assert f"{matrix.url}/_synapse/admin/v1/users/@bot:example.org/override_ratelimit" in await fixes(True)
    assert "override_ratelimit" not in await fixes(False)
