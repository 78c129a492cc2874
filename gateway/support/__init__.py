"""What every layer above shares: places, and stored work for later."""
