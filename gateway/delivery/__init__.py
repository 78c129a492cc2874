"""Getting messages onto the screen: stored first, paced, and tried until they land."""
