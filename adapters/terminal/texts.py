"""The few things the terminal says by itself, in the language of the system's locale."""

import os

_TEXTS = {
    "keys": ("/ commands · Alt-Enter new line · Ctrl-D leave", "/ 命令 · Alt-Enter 换行 · Ctrl-D 退出"),
    "keys_busy": ("Ctrl-C stop · keep typing to steer", "Ctrl-C 停止 · 继续输入可调整方向"),
    "welcome": (
        "Messages are numbered: /3 and your text replies to message 3, and /3a presses its first button.",
        "消息带有编号：输入 /3 加文字可回复第 3 条消息，输入 /3a 可按下它的第一个按钮。",
    ),
    "attached": (
        "Attached as {account}. /tasks is the board, and /to reaches a conversation on it.",
        "已作为 {account} 连接。/tasks 是看板，/to 可进入其中的对话。",
    ),
    "detached": ("The gateway has gone. Waiting for it to come back…", "网关已断开，正在等待它恢复…"),
    "not_sent": (
        "That was not sent, as the gateway is not back yet. Up recalls it.",
        "网关尚未恢复，这条消息没有发出。按上方向键可找回。",
    ),
    "thinking": ("Thinking…", "思考中…"),
    "saved": ("Saved as {path}", "已保存为 {path}"),
    "no_message": (
        "There is no message /{number}. Use the number shown beside a message.",
        "没有第 {number} 条消息。请使用消息旁显示的编号。",
    ),
    "no_button": (
        "Message /{number} has no button {letters}. Its buttons now: {buttons}",
        "第 {number} 条消息没有按钮 {letters}。现有按钮：{buttons}",
    ),
    "no_buttons": (
        "Message /{number} has no buttons now. To reply to it: /{number} your text",
        "第 {number} 条消息现在没有按钮。如需回复：/{number} 你的文字",
    ),
    "no_reply": (
        "To reply, add your text after the number: /{number} your text",
        "如需回复，请在编号后加上文字：/{number} 你的文字",
    ),
    "no_text_wanted": (
        "That button takes no text. Press it with /{number}{letters} alone, or reply: /{number} your text",
        "该按钮不接受文字。请只输入 /{number}{letters}，或回复：/{number} 你的文字",
    ),
}


def language() -> str:
    locale = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG", "")
    return "zh" if locale.startswith("zh") else "en"


def say(name: str, **values: object) -> str:
    english, chinese = _TEXTS[name]
    return (chinese if language() == "zh" else english).format(**values)
