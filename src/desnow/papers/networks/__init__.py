"""The thesis's networks, as plain PyTorch modules."""
