"""The thesis's GANs, which learn from snowy and clear scans without labels."""
