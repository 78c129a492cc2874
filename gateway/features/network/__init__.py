"""What commands reach outside their sandbox, and what reaches them."""
