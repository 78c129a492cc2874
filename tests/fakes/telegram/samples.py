"""Holds an example of each kind of content and origin, with the fields that the Bot API documents."""

import io

ZELDA = {"id": 555, "is_bot": False, "first_name": "Zelda", "last_name": "Fay"}
CHANNEL = {"id": -1009000000001, "type": "channel", "title": "Daily News"}
_HERE = {"latitude": 48.85, "longitude": 2.35}
_SIZE = {"width": 512, "height": 512}
_CLIP = _SIZE | {"duration": 3}

_WITHOUT_FILES = {
    "location": _HERE,
    "venue": {"location": _HERE, "title": "Café", "address": "1 Road"},
    "contact": {"phone_number": "+15550100", "first_name": "Zelda", "vcard": "EMAIL:zelda@example.com"},
    "dice": {"emoji": "🎲", "value": 4},
    "poll": {
        "id": "1",
        "question": "Lunch?",
        "options": [
            {"persistent_id": "a", "text": "Soup", "voter_count": 2},
            {"persistent_id": "b", "text": "Pie", "voter_count": 0},
        ],
        "total_voter_count": 2,
        "type": "regular",
        **dict.fromkeys(("is_closed", "is_anonymous", "allows_multiple_answers"), False),
        **dict.fromkeys(("allows_revoting", "members_only"), False),
    },
    "checklist": {
        "title": "Trip",
        "tasks": [{"id": 1, "text": "Tickets", "completion_date": 1}, {"id": 2, "text": "Hotel"}],
    },
    "game": {"title": "Chess", "description": "Play a friend", "photo": []},
    "invoice": {
        "title": "Tea",
        "description": "One tin",
        "start_parameter": "",
        "currency": "EUR",
        "total_amount": 450,
    },
    "story": {"chat": CHANNEL, "id": 1},
    "paid_media": {"star_count": 5, "paid_media": [{"type": "preview"}]},
    "giveaway": {"chats": [CHANNEL], "winners_selection_date": 1, "winner_count": 1},
    "giveaway_winners": {
        "chat": CHANNEL,
        "giveaway_message_id": 1,
        "winners_selection_date": 1,
        "winner_count": 1,
        "winners": [ZELDA],
    },
    "passport_data": {"data": [], "credentials": {"data": "", "hash": "", "secret": ""}},
}


def content(kind, store):
    """`store` keeps a file for download, and returns its Bot API fields."""

    def file(data=b"bytes", **fields):
        return {name: value for name, value in store("file", data).items() if name != "file_name"} | fields

    def picture(**fields):
        return file(_picture(), **_SIZE, **fields)

    def sticker(animated):
        return picture(type="regular", emoji="👍", is_animated=animated, is_video=False, thumbnail=picture())

    if kind in _WITHOUT_FILES:
        return {kind: _WITHOUT_FILES[kind]} | ({"location": _HERE} if kind == "venue" else {})
    return {
        "live_location": lambda: {"location": _HERE | {"live_period": 900}},
        "photo": lambda: {"photo": [picture()]},
        "live_photo": lambda: {"live_photo": file(**_CLIP), "photo": [picture()]},
        "sticker": lambda: {"sticker": sticker(False)},
        "animated_sticker": lambda: {"sticker": sticker(True)},
        "animation": lambda: {"animation": (clip := file(**_CLIP, thumbnail=picture())), "document": clip},
        "video": lambda: {"video": file(**_CLIP, mime_type="video/mp4")},
        "video_note": lambda: {"video_note": file(length=240, duration=3)},
        "voice": lambda: {"voice": file(duration=3, mime_type="audio/ogg")},
        "audio": lambda: {"audio": file(duration=3, performer="Bach", title="Air", file_name="air.m4a")},
        "document": lambda: {"document": file(file_name="a.pdf", mime_type="application/pdf")},
    }[kind]()


def origin(kind, bot):
    group = {"id": -1009000000002, "type": "supergroup", "title": "Chess Club"}
    return {"date": 1} | {
        "user": {"type": "user", "sender_user": ZELDA},
        "bot": {"type": "user", "sender_user": bot},
        "hidden_user": {"type": "hidden_user", "sender_user_name": "Someone Shy"},
        "chat": {"type": "chat", "sender_chat": group, "author_signature": "Chair"},
        "channel": {"type": "channel", "chat": CHANNEL, "message_id": 4},
    }[kind]


def on_behalf_of(group, *, channel, automatic):
    """Telegram puts one of three stand-in users in `from`."""
    if automatic:
        forward = {"is_automatic_forward": True, "forward_origin": origin("channel", None)}
        return {
            "from": {"id": 777000, "is_bot": False, "first_name": "Telegram"},
            "sender_chat": CHANNEL,
        } | forward
    if channel:
        return {"from": {"id": 136817688, "is_bot": True, "first_name": "Channel"}, "sender_chat": CHANNEL}
    return {"from": {"id": 1087968824, "is_bot": True, "first_name": "Group"}, "sender_chat": group}


def _picture():
    from PIL import Image

    Image.new("RGB", (8, 8), "red").save(output := io.BytesIO(), "JPEG")
    return output.getvalue()
