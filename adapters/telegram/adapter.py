"""Implements the adapter contract on the Bot API."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import adapters.telegram.lazy_models  # noqa: F401 (It has to precede every import of aiogram.)

# isort: split
from aiogram import methods
from aiogram.types import InputFile, LinkPreviewOptions, Message, ReplyParameters, User

from adapters.contract import (
    Attachment,
    BadToken,
    Capabilities,
    Forbidden,
    Gone,
    Host,
    Misconfigured,
    Outgoing,
    Part,
    Place,
    Pressed,
    Rate,
    Rejected,
    Unsupported,
)
from adapters.shortening import shortened
from adapters.telegram import checks, files, format, members, menus
from adapters.telegram.api import Api
from adapters.telegram.errors import ADDRESS_FIX, TOKEN_FIX, Moved, NoSuchMethod, says
from adapters.telegram.ids import TelegramIds
from adapters.telegram.incoming import UpdateReceiver
from adapters.telegram.outgoing import (
    FormattedText,
    fits_caption,
    keyboard_of,
    markup_of,
    text_of,
    write_caption,
    write_text,
)
from adapters.telegram.polling import poll
from adapters.telegram.retries import persist

log = logging.getLogger(__name__)

T = TypeVar("T")

_NO_LINK_PREVIEW = LinkPreviewOptions(is_disabled=True)
_LARGEST_DRAFT_ID = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Webhook:
    url: str
    listen: str
    """The form is `host:port`."""
    secret: str | None = field(default=None, repr=False)


class TelegramAdapter:
    name = "telegram"
    capabilities = Capabilities(
        upload_limit=files.UPLOAD_LIMIT,
        download_limit=files.DOWNLOAD_LIMIT,
        private_rates=(Rate(3, 3),),
        shared_rates=(Rate(3, 3), Rate(20, 60)),
        overall_rates=(Rate(30, 1),),
        preview_rates=(Rate(20, 5), Rate(40, 30)),
    )

    def __init__(
        self,
        token: str,
        *,
        api_url: str | None = None,
        proxy: str | None = None,
        webhook: Webhook | None = None,
        drafts: bool = False,
    ) -> None:
        """Prepares the adapter.

        Drafts are off by default, because Android offers no Send button while one is showing.
        """
        self.capabilities = replace(self.capabilities, drafts=drafts)
        self._api = Api(token, api_url, proxy)
        self._webhook = webhook
        self._ids = TelegramIds()
        self._username = ""
        self._use_drafts = drafts

    async def run(self, host: Host) -> None:
        try:
            me = await self._log_in(host)
            await self._ids.load(host, me.id)
            publishing = asyncio.create_task(menus.publish(self._api, host, me.id))
            try:
                await self._receive(UpdateReceiver(host, me, self._ids))
            finally:
                publishing.cancel()
                await asyncio.wait([publishing])
        except BadToken as error:
            raise Misconfigured(f"{error}. {TOKEN_FIX}") from None
        finally:
            await self._api.close()

    async def _log_in(self, host: Host) -> User:
        try:
            me = await persist(partial(self._api, methods.GetMe()), host.disconnected)
        except (NoSuchMethod, Rejected, Forbidden) as error:
            raise Misconfigured(f"Can't log in at {self._api.address}. {error}. {ADDRESS_FIX}") from None
        self._username = me.username or ""
        log.info("Logged in to Telegram as @%s", me.username)
        if problem := checks.topic_per_message(me):
            log.warning("%s. %s", problem.detail, problem.fix)
        return me

    async def _receive(self, receiver: UpdateReceiver) -> None:
        if webhook := self._webhook:
            from adapters.telegram.webhook import WebhookServer

            await WebhookServer(self._api, receiver, webhook.url, webhook.secret).serve(webhook.listen)
        else:
            await poll(self._api, receiver)

    def split(self, markdown: str) -> list[Part]:
        return format.split(markdown)

    async def send(self, place: Place, message: Outgoing) -> str:
        return await self._in_chat(place, partial(self._send, place, message))

    async def _send(self, place: Place, message: Outgoing, chat: int) -> str:
        options: dict[str, Any] = {"chat_id": chat, "message_thread_id": self._ids.thread_number(place)}
        if message.quiet:
            options["disable_notification"] = True
        if replied := self._ids.message_number(chat, message.reply_to):
            options["reply_parameters"] = ReplyParameters(
                message_id=replied, allow_sending_without_reply=True
            )
        text, markup = text_of(message), markup_of(message)
        as_text = partial(methods.SendMessage, link_preview_options=_NO_LINK_PREVIEW, **options)
        if not message.file:
            sent = await write_text(self._api, partial(as_text, reply_markup=markup), text)
        else:
            file, as_photo = files.upload(message.file), message.photo and files.fits_photo(message.file)
            if not fits_caption(text):
                await write_text(self._api, as_text, text)
                text = FormattedText("")
            sent = await self._send_file(file, text, options | {"reply_markup": markup}, as_photo=as_photo)
        return self._ids.sent_id(chat, sent.message_id)

    async def _send_file(
        self, file: InputFile, caption: FormattedText, options: dict[str, Any], *, as_photo: bool
    ) -> Message:
        if as_photo:
            # Telegram refuses some shapes and formats as photos, and a group may allow only documents.
            with suppress(Rejected, Forbidden):
                return await write_caption(
                    self._api, partial(methods.SendPhoto, photo=file, **options), caption
                )
        return await write_caption(
            self._api, partial(methods.SendDocument, document=file, **options), caption
        )

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        try:
            await self._in_chat(place, partial(self._edit, message_id, message))
        except Rejected as error:
            if not says(error, "message is not modified"):
                raise

    async def _edit(self, message_id: str, message: Outgoing, chat: int) -> None:
        number, text = self._ids.sent_number(chat, message_id), text_of(message)
        options: dict[str, Any] = {
            "chat_id": chat,
            "message_id": number,
            "reply_markup": keyboard_of(message),
        }
        as_text = partial(methods.EditMessageText, link_preview_options=_NO_LINK_PREVIEW, **options)
        try:
            await write_text(self._api, as_text, text)
        except Rejected as error:
            if not says(error, "no text in the message"):
                raise
            await write_caption(self._api, partial(methods.EditMessageCaption, **options), text)

    async def delete(self, place: Place, message_id: str) -> None:
        async def delete(chat: int) -> None:
            await self._api(
                methods.DeleteMessage(chat_id=chat, message_id=self._ids.sent_number(chat, message_id))
            )

        with suppress(Gone):
            await self._in_chat(place, delete)

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        if place.private and self._use_drafts:
            try:
                return await self._draft(place, draft, body)
            except NoSuchMethod:
                self._use_drafts = False
            except Rejected as error:
                log.debug("Typing in place of a draft: %s", error)
        typing = partial(
            methods.SendChatAction, action="typing", message_thread_id=self._ids.thread_number(place)
        )
        await self._in_chat(place, lambda chat: self._api(typing(chat_id=chat)))
        return None

    async def _draft(self, place: Place, draft: int, body: Part | None) -> None:
        text = text_of(Outgoing(body=body)) if body else FormattedText("")  # An empty one shows "Thinking…".
        as_draft = partial(
            methods.SendMessageDraft,
            chat_id=int(place.chat),
            message_thread_id=self._ids.thread_number(place),
            draft_id=draft % _LARGEST_DRAFT_ID or _LARGEST_DRAFT_ID,
            can_stop=True,
        )
        await write_text(self._api, as_draft, _without_links(text), blank="")

    async def toast(self, press: Pressed, text: str) -> None:
        shown = shortened(text, 200) if text.strip() else None
        try:
            await self._api(methods.AnswerCallbackQuery(callback_query_id=press.interaction, text=shown))
        except Rejected as error:
            if not says(error, "query is too old"):  # Nobody waits for a query that is too old.
                raise

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        await files.download(self._api, self._ids.file_id(attachment.id), target, limit)

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        """Creates a topic.

        Topics hang from no message, and Telegram has no way to find one again by a key.
        """
        create = partial(methods.CreateForumTopic, name=shortened(title, 128))
        try:
            topic = await self._in_chat(place, lambda chat: self._api(create(chat_id=chat)))
        except Forbidden as error:
            if says(error, "rights", "admin"):
                raise Forbidden("The bot must be an admin with the Manage Topics right") from None
            raise
        except (Rejected, Unsupported) as error:
            raise Unsupported(f"This chat has no topics. {error}") from None
        return self._ids.topic(place, topic.message_thread_id)

    async def close_thread(self, place: Place) -> None:
        if place.private or not place.thread:  # Topics in private chats can't be closed.
            return
        chat = self._ids.chat_number(place)
        try:
            await self._api(methods.CloseForumTopic(chat_id=chat, message_thread_id=int(place.thread)))
        except (Gone, Rejected) as error:
            if isinstance(error, Rejected) and not says(error, "topic_not_modified"):
                raise

    async def open_dm(self, user: str) -> Place:
        """Returns a person's private chat.

        Whether the person lets the bot write there shows only when it does.
        """
        if user.startswith("-"):
            raise Forbidden("Someone who posts as a group or a channel has no private chat")
        return Place(self.name, user, private=True)

    async def is_member(self, place: Place, user: str) -> bool:
        if place.private:
            return place.chat == user
        return await self._in_chat(place, partial(members.is_in, self._api, int(user)))

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return ()

    def link(self, place: Place, message_id: str = "") -> str | None:
        if not place.private:
            return self._ids.link(place, message_id)
        return f"https://t.me/{self._username}" if self._username and not place.thread else None

    async def _in_chat(self, place: Place, act: Callable[[int], Awaitable[T]]) -> T:
        """Acts on the place's chat, following it if it turns out to have become a supergroup."""
        chat = self._ids.chat_number(place)
        try:
            return await act(chat)
        except Moved as moved:
            await self._ids.moved(chat, moved.chat)
            return await act(moved.chat)


def _without_links(text: FormattedText) -> FormattedText:
    """A draft has no switch for previews, so a look-alike of the dot keeps each address from being one."""
    entities = [each for each in text.entities or () if each.type not in ("url", "text_link")]
    return FormattedText(re.sub(r"\.(?=\w)", "\N{ONE DOT LEADER}", text.text), entities or None)
