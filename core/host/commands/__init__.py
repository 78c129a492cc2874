"""Running commands, each under a keeper that outlives the host."""
