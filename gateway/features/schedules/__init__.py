"""Reminders, and prompts that run by themselves."""
