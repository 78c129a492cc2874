"""Talking to model servers, in any of three wire protocols."""
