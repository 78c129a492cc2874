"""The Bot API methods that act on chats."""

import math
import time
from collections import deque

from tests.fakes.telegram import rules
from tests.fakes.telegram.chats import BOT, Chat, Draft, TelegramSeen, name_of
from tests.fakes.telegram.rules import Malformed, Refusal, bad_request
from tests.fakes.telegram.updates import Updates


class Methods(Updates):
    def __init__(self, *, privacy=False, private_topics=False, flood_control=False):
        super().__init__()
        self.bot = BOT
        self.privacy = privacy
        """In groups where the bot is no admin, it gets only commands and replies."""
        self.private_topics = private_topics
        self.users_create_topics = False
        """With `private_topics`, each message typed in a private chat's main view then opens a topic."""
        self.flood_control = flood_control
        """3 writes in 3 s a chat, 20 a minute a group, 30 a second overall; and the rates of previews."""
        self.now = time.monotonic
        """Flood control's clock, for a test to replace."""
        self.chats: dict[int, Chat] = {}
        self.drafts: list[Draft] = []
        self.typing = []
        """The place of each typing action."""
        self.menus: dict[str, dict[str, str]] = {}
        """By language code, which is empty for the default: command to description."""
        self._queries = {}
        self._writes = deque(maxlen=30)

    def _chat(self, chat_id):
        chat_id = int(chat_id)
        if chat_id > 0 and chat_id not in self.chats:
            self.chats[chat_id] = Chat(chat_id, "private", name_of(chat_id), viewer=self.bot)
        return self.chats.get(chat_id)

    def _reach(self, chat_id, thread=None):
        chat = self._chat(chat_id)
        if chat is None:
            raise bad_request("chat not found")
        if chat.moved_to:
            raise bad_request(
                "group chat was upgraded to a supergroup chat", migrate_to_chat_id=chat.moved_to
            )
        if chat.id in self.closed_dms:
            raise Refusal(403, "Forbidden: bot can't initiate conversation with a user")
        if chat.kicked:
            raise Refusal(403, f"Forbidden: bot was kicked from the {chat.type} chat")
        if thread == 1:
            raise Malformed("message thread not found")
        if thread and thread not in chat.topics:
            raise bad_request("message thread not found")
        if thread and chat.topics[thread].closed and not (chat.admin or chat.topics[thread].by_bot):
            raise bad_request("TOPIC_CLOSED")
        return chat

    def _spend(self, chat):
        """Sends, edits and new topics share one budget."""
        windows = [(chat.writes, 3, 3), (self._writes, 30, 1)]
        if not chat.private:
            windows.append((chat.writes, 20, 60))
        self._keep_to(windows, chat.writes, self._writes)

    def _spend_preview(self, chat):
        """Drafts and typing actions share a budget of their own."""
        self._keep_to([(chat.previews, 20, 5), (chat.previews, 40, 30)], chat.previews)

    def _keep_to(self, windows, *logs):
        if not self.flood_control:
            return
        now = self.now()
        wait = max((times[-n] + span - now for times, n, span in windows if len(times) >= n), default=0)
        if wait > 0:
            raise rules.too_many_requests(math.ceil(wait))
        for log in logs:
            log.append(now)

    def api_getMe(self):
        return self.bot | {
            "can_join_groups": True,
            "can_read_all_group_messages": not self.privacy,
            "has_topics_enabled": self.private_topics,
            "allows_users_to_create_topics": self.users_create_topics,
        }

    def api_getChatMember(self, chat_id, user_id):
        chat, person = self._reach(chat_id), int(user_id)
        if person <= 0:
            raise Malformed("invalid user_id specified")
        if (status := chat.statuses.get(person)) == "unknown":
            raise bad_request("PARTICIPANT_ID_INVALID")
        present = (person, chat.place().chat) not in self.absent
        member = {"user": self.user(person), "status": status or ("member" if present else "left")}
        if status == "restricted":
            from aiogram.types import ChatMemberRestricted

            rights = (name for name in ChatMemberRestricted.model_fields if name.startswith("can_"))
            member |= dict.fromkeys(rights, False) | {"is_member": present}
        if status in ("restricted", "kicked"):
            member["until_date"] = 0
        return member | ({"is_anonymous": False} if status == "creator" else {})

    def api_setMyCommands(self, commands, language_code="", scope=None):
        rules.check_commands(commands)
        self.menus[language_code] = {each["command"]: each["description"] for each in commands}
        return True

    def api_deleteMyCommands(self, language_code="", scope=None):
        self.menus.pop(language_code, None)
        return True

    def api_sendMessage(self, chat_id, text="", entities=(), **options):
        rules.check_text(text, entities)
        return self._send(chat_id, text, entities, {"text": text, "entities": entities}, **options)

    def api_sendDocument(self, chat_id, document, caption="", caption_entities=(), **options):
        rules.check_text(caption, caption_entities, limit=1024, may_be_empty=True)
        if not document[1]:
            raise bad_request("file must be non-empty")
        if len(document[1]) > 50 * 2**20:
            raise Refusal(413, "Request Entity Too Large")
        content = {"document": self._store(*document), "caption": caption}
        return self._send(chat_id, caption, caption_entities, content, file=document, **options)

    def api_sendPhoto(self, chat_id, photo, caption="", caption_entities=(), **options):
        rules.check_text(caption, caption_entities, limit=1024, may_be_empty=True)
        width, height = rules.photo_size(photo[1])
        content = {"photo": [self._store(*photo) | {"width": width, "height": height}], "caption": caption}
        return self._send(chat_id, caption, caption_entities, content, file=photo, **options)

    def _store(self, name, content):
        file_id = f"file{len(self.files)}"
        self.files[file_id] = (name, content)
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content), "file_name": name}

    def _send(self, chat_id, text, entities, content, *, file=None, message_thread_id=None, **options):
        markup = options.get("reply_markup") or {}
        buttons = rules.buttons_of(markup)
        chat = self._reach(chat_id, message_thread_id)
        reply = options.get("reply_parameters") or {}
        reply_to = reply.get("message_id")
        if reply_to and reply_to not in chat.messages:
            if not reply.get("allow_sending_without_reply"):
                raise bad_request("message to be replied not found")
            reply_to = None
        self._spend(chat)
        message = chat.post(self.bot, message_thread_id, reply_to, **{k: v for k, v in content.items() if v})
        chat.bot_spoke_last = True
        chat.seen[message["message_id"]] = seen = TelegramSeen(
            chat.reported(message["message_id"]),
            chat.place(message_thread_id),
            text,
            buttons,
            reply_to=chat.reported(reply_to) if reply_to else None,
            pings=rules.pings_of(text, entities),
            file=file,
            entities=list(entities),
            quiet=options.get("disable_notification", False),
            force_reply=markup.get("force_reply", False),
            photo="photo" in content,
        )
        self.seen.append(seen)
        return message

    def api_editMessageText(self, chat_id, message_id, text="", entities=(), reply_markup=None, **_):
        rules.check_text(text, entities)
        return self._edit(chat_id, message_id, "text", text, entities, reply_markup)

    def api_editMessageCaption(self, chat_id, message_id, caption="", caption_entities=(), reply_markup=None):
        rules.check_text(caption, caption_entities, limit=1024, may_be_empty=True)
        return self._edit(chat_id, message_id, "caption", caption, caption_entities, reply_markup)

    def _edit(self, chat_id, message_id, field, text, entities, markup):
        buttons = rules.buttons_of(markup or {})
        if markup and "inline_keyboard" not in markup:
            raise Malformed("inline keyboard expected")
        chat = self._reach(chat_id)
        if message_id not in chat.messages:
            raise bad_request("message to edit not found")
        seen = chat.seen.get(message_id)
        if seen is None or seen.force_reply or chat.messages[message_id]["from"] != self.bot:
            raise bad_request("message can't be edited")
        if (field == "caption") != bool(seen.file):
            raise bad_request(f"there is no {field} in the message to edit")
        self._spend(chat)
        if (text, list(entities), buttons) == (seen.text, seen.entities, seen.buttons):
            raise bad_request(
                "message is not modified: specified new message content and reply markup are exactly "
                "the same as a current content and reply markup of the message"
            )
        seen.earlier_texts.append(seen.text)
        seen.text, seen.entities, seen.buttons = text, list(entities), buttons
        seen.pings |= rules.pings_of(text, entities)
        chat.messages[message_id] |= {
            field: text,
            "entities" if field == "text" else "caption_entities": entities,
        }
        return chat.messages[message_id]

    def api_deleteMessage(self, chat_id, message_id):
        chat = self._reach(chat_id)
        if message_id not in chat.messages:
            raise bad_request("message to delete not found")
        chat.remove(message_id)
        return True

    def api_sendMessageDraft(
        self, chat_id, draft_id, text="", entities=(), message_thread_id=None, **options
    ):
        rules.check_text(text, entities, may_be_empty=True)
        if not draft_id:
            raise Malformed("RANDOM_ID_INVALID")
        chat = self._reach(chat_id, message_thread_id)
        if not chat.private or "reply_markup" in options:
            raise Malformed("TEXTDRAFT_PEER_INVALID")
        self._spend_preview(chat)
        self.drafts.append(
            Draft(chat.place(message_thread_id), draft_id, text, options.get("can_stop", False))
        )
        return True

    def api_sendChatAction(self, chat_id, action, message_thread_id=None):
        if action != "typing" and not action.startswith(("upload_", "record_")):
            raise Malformed("wrong parameter action in request")
        chat = self._reach(chat_id, message_thread_id)
        self._spend_preview(chat)
        self.typing.append(chat.place(message_thread_id))
        return True

    def api_answerCallbackQuery(self, callback_query_id, text="", show_alert=False):
        if rules.units(text) > 200:
            raise Malformed("MESSAGE_TOO_LONG")
        if callback_query_id not in self._queries:
            raise bad_request("query is too old and response timeout expired or query ID is invalid")
        self.toasts.append((self._queries.pop(callback_query_id), text))
        return True

    def api_getFile(self, file_id):
        if file_id not in self.files:
            raise bad_request("invalid file_id")
        size = len(self.files[file_id][1])
        if size > 20 * 2**20:
            raise bad_request("file is too big")
        return {
            "file_id": file_id,
            "file_unique_id": file_id,
            "file_size": size,
            "file_path": f"files/{file_id}",
        }

    def api_createForumTopic(self, chat_id, name=""):
        if not name.strip() or rules.units(name) > 128:
            raise Malformed("TOPIC_TITLE_EMPTY" if not name.strip() else "topic name is too long")
        chat = self._reach(chat_id)
        if not (self.private_topics if chat.private else chat.forum):
            raise bad_request("the chat is not a forum")
        if not (chat.private or chat.admin):
            raise bad_request("not enough rights to create a topic")
        self._spend(chat)
        thread = chat.add_topic(self.bot, name)["message_id"]
        self.threads.append(chat.place(thread))
        return {"message_thread_id": thread, "name": name, "icon_color": 7322096}

    def api_closeForumTopic(self, chat_id, message_thread_id):
        chat = self._reach(chat_id)
        if chat.private:
            raise Malformed("the chat is not a supergroup forum")
        topic = chat.topics.get(message_thread_id)
        if topic is None:
            raise bad_request("TOPIC_ID_INVALID")
        if not (chat.admin or topic.by_bot):
            raise bad_request("not enough rights to close or open the topic")
        if topic.closed:
            raise bad_request("TOPIC_NOT_MODIFIED")
        topic.closed = True
        self.closed_threads.append(chat.place(message_thread_id))
        return True
