"""The programs that are measured. A launcher prepares a rig's home, and gives a command and variables."""

import json
import os
import socket
import sys
from pathlib import Path

from tests.fakes.platform import PEOPLE

OWNER = PEOPLE["owner"]
SIDEGATE = Path(sys.executable).with_name("sidegate")
_HERE = Path(__file__).parent
PEERS_DIR = Path(os.environ.get("PEERS_DIR", _HERE.parents[1] / "build/peers")).absolute()


def floor(rig):
    return [sys.executable, _HERE / "floor.py"], rig.platform.env() | rig.model.env()


def sidegate(rig):
    settings = {
        "SIDEGATE_DATA_DIR": str(rig.home / "data"),
        "SIDEGATE_OWNERS": rig.platform.account(OWNER),
        "SIDEGATE_USERS": ",".join(map(rig.platform.account, rig.users)),
    }
    return [SIDEGATE], rig.platform.env() | rig.model.env() | settings | rig.settings


def profiled(rig):
    return [sys.executable, "-P", _HERE / "profiled.py"], sidegate(rig)[1]


def astrbot(rig):
    telegram, model = rig.platform, rig.model
    bot = {
        "id": "telegram",
        "type": "telegram",
        "enable": True,
        "telegram_token": telegram.token,
        "telegram_api_base_url": f"{telegram.url}/bot",
        "telegram_file_base_url": f"{telegram.url}/file/bot",
    }
    source = {
        "id": "fake",
        "provider": "openai",
        "type": "openai_chat_completion",
        "provider_type": "chat_completion",
        "key": [model.key],
        "api_base": model.url,
    }
    config = {
        "config_version": 5,
        "platform": [bot],
        "platform_settings": {
            "id_whitelist": [f"telegram:FriendMessage:{person}" for person in (OWNER, *rig.users)],
            "rate_limit": {"time": 60, "count": 10_000, "strategy": "stall"},
        },
        "provider_sources": [source],
        "provider": [{"id": "m", "provider_source_id": "fake", "enable": True, "model": model.models[0]}],
        "provider_settings": {"streaming_response": True},
        "agent_runner": {"runner_type": "local", "config": {"model": {"provider_id": "m"}}},
        "dashboard": {"host": "127.0.0.1", "port": free_port()},
        "disable_metrics": True,
    }
    (rig.home / ".astrbot").touch()
    (rig.home / "data").mkdir(exist_ok=True)
    (rig.home / "data/cmd_config.json").write_text(json.dumps(config))
    return [program("AstrBot"), "run"], {"ASTRBOT_DISABLE_METRICS": "1"}


def nanobot(rig):
    telegram, model = rig.platform, rig.model
    allowed = [str(person) for person in (OWNER, *rig.users)]
    bot = {"enabled": True, "token": telegram.token, "allowFrom": allowed, "streaming": True}
    config = {
        "agents": {"defaults": {"model": model.models[0], "provider": "custom"}},
        "providers": {"custom": {"apiKey": model.key, "apiBase": model.url}},
        "channels": {"telegram": bot, "websocket": {"port": free_port()}},
        "gateway": {"port": free_port()},
    }
    (rig.home / "config.json").write_text(json.dumps(config))
    variables = {"PYTHONPATH": str(_HERE / "nanobot_site"), "FAKE_TELEGRAM_URL": telegram.url}
    return [program("nanobot"), "gateway", "--foreground", "--config", rig.home / "config.json"], variables


def program(peer):
    return PEERS_DIR / peer.lower() / "bin" / peer.lower()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


LAUNCHERS = {
    "Floor": floor,
    "Sidegate": sidegate,
    "Profiled": profiled,
    "AstrBot": astrbot,
    "nanobot": nanobot,
}
PEERS = ["AstrBot", "nanobot"]
