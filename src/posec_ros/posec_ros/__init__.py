"""POSEC's ROS 2 nodes."""

import os

# Noted before the slow imports, during which a launcher may already die.
LAUNCHER = os.getppid()
