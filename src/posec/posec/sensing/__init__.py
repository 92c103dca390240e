"""What sensors give, and whether it can be believed."""
