"""POSEC's ROS 2 nodes."""
