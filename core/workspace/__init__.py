"""The gateway's side of the seam: all that tools and the engine see of a workspace."""
