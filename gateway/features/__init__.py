"""What people do with Sidegate, each written once for all platforms."""
