"""The agents, which carry out the turns that the engine begins."""
