"""ROS recordings and messages, with no ROS install."""
