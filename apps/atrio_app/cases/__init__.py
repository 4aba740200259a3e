"""A case from its announcement to its signature."""
