"""Side chats: read-only forks that live in a thread, or in a reply chain where no thread can be had."""

from gateway.features.side.answers import answered, keep_aside, send_to_main
from gateway.features.side.closing import (
    close,
    close_command,
    close_idle,
    close_pressed,
    erasing,
    thread_gone,
)
from gateway.features.side.forks import (
    fork_chain,
    fork_here,
    is_thread,
    keep_open,
    refresh_pressed,
    replied_to,
    replies_to_closed_chain,
)
from gateway.features.side.opening import command, open_thread, take_tail

__all__ = [
    "answered",
    "close",
    "close_command",
    "close_idle",
    "close_pressed",
    "command",
    "erasing",
    "fork_chain",
    "fork_here",
    "is_thread",
    "keep_aside",
    "keep_open",
    "open_thread",
    "refresh_pressed",
    "replied_to",
    "replies_to_closed_chain",
    "send_to_main",
    "take_tail",
    "thread_gone",
]
