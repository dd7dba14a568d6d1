"""A package, so that its browser and hosts stop when its tests end."""
