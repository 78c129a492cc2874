import pytest

from adapters.contract import Forbidden
from adapters.slack.checks import check


async def test_a_member_is_found_on_a_later_page_unless_deactivated(fake, adapter):
    fake.crowd = range(1000, 3500)
    assert await adapter.is_member(fake.private_channel(), "U102")
    fake.deactivated.add("U102")
    assert not await adapter.is_member(fake.private_channel(), "U102")


async def test_an_app_from_before_the_scopes_is_told_which_it_lacks(fake, adapter):
    fake.scopes -= {"groups:read", "mpim:read"}
    with pytest.raises(Forbidden, match="groups:read"):
        await adapter.is_member(fake.private_channel(), "U102")
    failed = [each.detail for each in await check(fake.api()) if each.status == "failed"]
    assert failed == ["groups:read is missing", "mpim:read is missing"]
