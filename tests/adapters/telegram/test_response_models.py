"""A call must not pay again for a model that an earlier call has built."""

import gc
import weakref

from aiogram.methods import GetChatMemberCount

from adapters.telegram.api import _Bot, _BotSession


def test_a_responses_model_outlives_a_garbage_collection():
    session = _BotSession("http://telegram.test", None)
    call = GetChatMemberCount(chat_id=1)
    response = session.check_response(_Bot("1:a"), call, 200, '{"ok": true, "result": 2}')
    model = weakref.ref(type(response))
    del response
    gc.collect()
    assert model()
