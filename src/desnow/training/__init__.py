"""The one trainer, its checkpoints, and the augmentation of scans."""
