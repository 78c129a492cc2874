"""Inputs, turns, questions, approvals, jobs and goals. An agent carries each turn out."""
