"""Puts into words what a message holds beside its text: embeds, components, polls and stickers."""

from collections.abc import Iterable, Iterator

from adapters.discord.rest import Json

_WORDLESS = {"activity": "activity invite", "shared_client_theme": "theme", "soundboard_sounds": "sound"}
"""These fields of a message hold nothing that a model could use. The values name them for people."""
_BUTTON = 2


def snapshots_of(message: Json) -> list[Json]:
    """Returns the copy that a forward holds of its original, which has neither an id nor an author."""
    return [each["message"] for each in message.get("message_snapshots") or ()]


def components_of(parent: Json) -> Iterator[Json]:
    """Yields the components at every depth, and the items of galleries, in the order of reading."""
    accessory = [parent["accessory"]] if "accessory" in parent else []
    for component in (*parent.get("components", ()), *parent.get("items", ()), *accessory):
        yield component
        yield from components_of(component)


def left_out(message: Json) -> tuple[str, ...]:
    return tuple(name for field, name in _WORDLESS.items() if message.get(field))


def own_words(message: Json, typed: str) -> str:
    """Adds what else the author wrote or chose. A person's embeds are previews that other sites wrote."""
    lines = [typed, *(f"[Sticker: {each['name']}]" for each in message.get("sticker_items", ()))]
    for file in message.get("attachments", ()):
        if file.get("description"):
            lines.append(f"[Description of {file['filename']}: {file['description']}]")
    if poll := message.get("poll"):
        lines += _poll(poll)
    return _joined(lines)


def shown_words(message: Json) -> str:
    """Returns all that a reader sees of a message that is quoted or forwarded."""
    lines = [own_words(message, message.get("content", ""))]
    from_person = "author" in message and not (message["author"].get("bot") or "webhook_id" in message)
    for embed in message.get("embeds", ()):
        is_preview = "url" in embed and (from_person or embed.get("type", "rich") != "rich")
        lines += ["[Link preview]" if is_preview else "[Embed]", _joined(_embed(embed))]
    lines += map(_component, components_of(message))
    return _joined([*lines, *(f"[Left out: {name}]" for name in left_out(message))])


def _embed(embed: Json) -> list[str | None]:
    return [
        embed.get("provider", {}).get("name"),
        embed.get("author", {}).get("name"),
        embed.get("title"),
        embed.get("url"),
        embed.get("description"),
        *(f"{field['name']}: {field['value']}" for field in embed.get("fields", ())),
        "[Left out: video]" if "video" in embed else None,
        embed.get("footer", {}).get("text"),
        embed.get("timestamp"),
    ]


def _component(component: Json) -> str:
    if component.get("type") == _BUTTON:
        return f"[Button: {_joined([_emoji(component), component.get('label'), component.get('url')], ' ')}]"
    if "options" in component or "placeholder" in component:
        labels = [option["label"] for option in component.get("options", ())]
        return f"[Menu: {_joined([component.get('placeholder'), *labels], ' | ')}]"
    return component.get("content") or component.get("description") or ""


def _poll(poll: Json) -> Iterator[str]:
    yield f"[Poll: {poll['question'].get('text', '')}]"
    votes = {each["id"]: each["count"] for each in (poll.get("results") or {}).get("answer_counts", ())}
    for answer in poll["answers"]:
        media = answer["poll_media"]
        count = f"(votes: {votes.get(answer['answer_id'], 0)})" if votes else None
        yield _joined(["-", _emoji(media), media.get("text"), count], " ")


def _emoji(holder: Json) -> str | None:
    emoji = holder.get("emoji") or {}
    return f":{emoji['name']}:" if emoji.get("id") and emoji.get("name") else emoji.get("name")


def _joined(pieces: Iterable[str | None], separator: str = "\n") -> str:
    return separator.join(filter(None, pieces))
