"""Networks and their training: the only package that imports PyTorch."""
