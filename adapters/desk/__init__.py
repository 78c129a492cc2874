"""What a gateway and the terminals attached to it share: the socket's address, and what they say on it."""
