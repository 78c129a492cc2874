"""Connects the gateway to Telegram through aiogram."""
