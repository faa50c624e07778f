"""The report's VoxNets, and PointNet."""
