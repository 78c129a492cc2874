"""A message's way in: accepted once, checked, gathered until it is whole, and handed to a feature."""
