"""Cleaning the messages of a running ROS system."""
