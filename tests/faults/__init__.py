"""Real servers under kills, outages and a full disk."""
