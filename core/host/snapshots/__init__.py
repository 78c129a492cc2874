"""The operations on a workspace's snapshots, in a sandbox that alone sees their store."""
