"""Plumbing that every layer shares: time, tasks, HTTP, and keeping text storable and secrets hidden."""
