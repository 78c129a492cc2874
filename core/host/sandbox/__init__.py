"""What a sandbox shows, and the limits that hold in it."""
