"""The messages of a running ROS system, and the node that cleans them."""
