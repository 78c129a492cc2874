"""What agents can do, one file a family."""
