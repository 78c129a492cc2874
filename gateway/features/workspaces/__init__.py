"""`/workspace`: choosing one, and what owners add and grant without touching the settings."""
