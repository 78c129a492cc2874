"""The routes to other machines, each through its engine's own program and the operator's configuration."""
