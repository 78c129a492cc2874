"""Side chats: read-only forks that live in a thread, or in a reply chain where no thread can be had."""
