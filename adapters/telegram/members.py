"""Who is in a group. Its topics have no members of their own."""

from aiogram import methods
from aiogram.types import ChatMemberRestricted

from adapters.contract import Rejected
from adapters.telegram.api import Api
from adapters.telegram.errors import says


async def is_in(api: Api, user: int, chat: int) -> bool:
    if user < 0:  # An admin who posts as the group is in it. Nobody can tell who is behind a channel.
        return user == chat
    try:
        member = await api(methods.GetChatMember(chat_id=chat, user_id=user))
    except Rejected as error:
        if says(error, "user not found", "member not found", "participant_id_invalid"):
            return False
        raise
    if isinstance(member, ChatMemberRestricted):  # A restriction outlasts leaving.
        return member.is_member
    return member.status in ("creator", "administrator", "member")
