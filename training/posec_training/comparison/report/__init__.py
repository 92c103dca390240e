"""The HTML report of a comparison, made from its JSON alone."""
