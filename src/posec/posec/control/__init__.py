"""From an observation to the command that is asked for."""
