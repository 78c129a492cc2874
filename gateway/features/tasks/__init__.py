"""Tasks: main conversations with a thread and, in a git repository, a worktree of their own."""
