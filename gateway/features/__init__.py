"""What people do with Sidegate. A feature's commands, buttons and timed work lie together."""
