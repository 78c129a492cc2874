"""Commands work on repositories of their own, and this carries what is safe to and from the operator's."""
