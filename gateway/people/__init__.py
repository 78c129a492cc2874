"""Who may use the gateway, and what each may use and spend."""
