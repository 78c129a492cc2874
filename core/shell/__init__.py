"""Running commands, in a sandbox where there is one."""
