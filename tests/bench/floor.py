"""The least that a gateway can do: no history, storage, tools, formatting or retries."""

import asyncio
import json
import os

import httpx

http = httpx.AsyncClient(
    base_url=os.environ["SIDEGATE_MODEL_URL"],
    headers={"Authorization": f"Bearer {os.environ['SIDEGATE_MODEL_KEY']}"},
    limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
    timeout=120,
)


async def complete(text):
    messages = [{"role": "user", "content": text}]
    request = {"model": os.environ["SIDEGATE_MODEL"], "stream": True, "messages": messages}
    async with http.stream("POST", "/chat/completions", json=request) as response:
        lines = [line async for line in response.aiter_lines() if line.startswith("data: {")]
    return "".join(json.loads(line[6:])["choices"][0]["delta"].get("content", "") for line in lines)


async def on_telegram():
    from aiogram import Bot, Dispatcher
    from aiogram.client.session.aiohttp import AiohttpSession
    from aiogram.client.telegram import TelegramAPIServer

    session = AiohttpSession(api=TelegramAPIServer.from_base(os.environ["SIDEGATE_TELEGRAM_API_URL"]))
    dispatcher = Dispatcher()

    @dispatcher.message()
    async def relay(message):
        await message.answer(await complete(message.text))

    await dispatcher.start_polling(Bot(os.environ["SIDEGATE_TELEGRAM_TOKEN"], session))


async def on_discord():
    import discord
    from yarl import URL

    discord.http.Route.BASE = os.environ["SIDEGATE_DISCORD_API_URL"]
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(os.environ["SIDEGATE_DISCORD_GATEWAY_URL"])
    client = discord.Client(intents=discord.Intents.default())

    @client.event
    async def on_message(message):
        if not message.author.bot:
            await message.channel.send(await complete(message.content))

    await client.start(os.environ["SIDEGATE_DISCORD_TOKEN"])


asyncio.run(on_telegram() if "SIDEGATE_TELEGRAM_TOKEN" in os.environ else on_discord())
