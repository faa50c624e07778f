"""From a cloud to a cleaned cloud: the methods by name, and the `Cleaner`."""
