"""Files in a workspace, and the kinds that need decoding."""
