"""The arm as the bundle knows it: its configuration, kinematics and family."""
