"""Chat platforms, each translated to one contract. They know no engine."""
