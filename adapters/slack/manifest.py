"""The Slack app that Sidegate needs. This module imports no platform library."""

import textwrap

SCOPES = (
    "chat:write",
    "commands",
    "im:history",
    "im:write",
    "channels:history",
    "channels:read",
    "groups:history",
    "groups:read",
    "mpim:history",
    "mpim:read",
    "users:read",
    "files:read",
    "files:write",
)
APPS = "https://api.slack.com/apps"
ADD_SCOPE = f"Add it under OAuth & Permissions at {APPS}, and reinstall the app"

MANIFEST = f"""\
display_information:
  name: Sidegate
features:
  bot_user: {{display_name: Sidegate, always_online: true}}
  app_home: {{messages_tab_enabled: true, messages_tab_read_only_enabled: false}}
  slash_commands:
    - command: /sidegate
      description: Give Sidegate a command
      usage_hint: help
      should_escape: true
oauth_config:
  scopes:
    bot:
{textwrap.indent(chr(10).join(SCOPES), "      - ")}
settings:
  socket_mode_enabled: true
  interactivity: {{is_enabled: true}}
  event_subscriptions:
    bot_events: [message.im, message.channels, message.groups, message.mpim]
"""
