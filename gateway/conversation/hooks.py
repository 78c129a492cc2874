"""Everything that a feature can hear of. It decorates a method, as in `@hooks.on_answer`."""

from collections.abc import Coroutine
from typing import Any

from adapters.contract import Place, PlatformError
from core.engine.ports import Notice
from core.host.policy import Command
from core.store.conversations import Conversation, Turn
from core.store.questions import Question
from core.store.traffic import OutboxRow
from core.store.transaction import Tx
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding
from gateway.chat.declare import Hook
from gateway.chat.request import ChatRequest
from gateway.delivery.outbox import Rows
from gateway.delivery.payload import Payload
from gateway.people.spending import Cap
from gateway.present.presenter import FinalAnswer

# Turns and questions

on_answer = Hook[[Tx, Conversation, Turn, FinalAnswer], FinalAnswer]()
"""Revises an answer before it is posted, as by adding a button."""
on_turn_end = Hook[[Tx, Conversation, Turn, Notice | None], bool]()
"""Hears of a turn's end, and returns whether it has told the person of the notice itself."""
hides_turn = Hook[[Tx, Conversation, Turn], bool]()
"""Returns whether the turn shows no typing, preview or progress, so that its answer can stay silent."""
on_rewind = Hook[[Tx, Conversation, int], bool]()
"""Hears that a conversation was taken back to this position, and returns whether its uploads go back too."""
on_question = Hook[[Tx, Question], None]()
on_question_change = Hook[[Tx, Question], None]()
on_command_start = Hook[[Binding, Command, Process], None]()
"""Hears of each shell command and outside agent that starts in a workspace."""

# Messages and commands

takes_words = Hook[[ChatRequest, Conversation, str], bool]()
"""Is offered words on their way to a conversation, and returns whether it took them."""
explains_wait = Hook[[ChatRequest, Conversation], str]()
"""Returns why a steering message has to wait, or nothing."""
on_stop = Hook[[ChatRequest], int]()
"""Drops the person's messages that have not reached a conversation yet, and counts them."""
on_close = Hook[[ChatRequest], bool]()
"""Is offered a `/close` that is meant for no side chat, and returns whether it took it."""
in_status = Hook[[ChatRequest, Conversation], tuple[list[str], Rows]]()
"""Returns lines and buttons for `/status`."""
on_undeliverable = Hook[[Tx, OutboxRow, Payload, PlatformError], bool]()
"""Hears of a message that its place refused for good, and returns whether it sends that elsewhere."""
on_thread_gone = Hook[[Tx, Place], None]()

# People. The string is an account.

on_cap_reached = Hook[[Tx, str, Cap], None]()
on_roles_lost = Hook[[Tx, str], None]()
on_revoke = Hook[[Tx, str], None]()
"""Ends what a feature does for an account that has no rights left."""

# Erasing

on_erase = Hook[[Tx, Conversation, Conversation | None], None]()
"""Hears of a conversation that is erased, and of its heir if it has one."""
on_forget = Hook[[Tx, str], None]()
"""Erases what a feature keeps of an account."""
on_forget_linked = Hook[[Tx, str], None]()
"""Erases what linked accounts share, so `/forget` calls it for each of those too."""
on_wipe = Hook[[], Coroutine[Any, Any, None]]()
"""Clears erased data out of a feature's own files. `/forget` says that it is done only afterwards."""

# The gateway's life

in_background = Hook[[], Coroutine[Any, Any, None]]()
"""Starts once recovery has ended, and is cancelled when the gateway stops."""
on_reload = Hook[[], None]()
"""Brings up to date what a feature has worked out from the settings."""
