"""A cell in Drake, which judges bundles. It shares no code with `posec_sim`, and nothing trains on it.

Importing this package registers its Gymnasium environment.
"""

import gymnasium

gymnasium.register("posec/DrakeCell-v0", entry_point="posec_drake.env:DrakeEnv")
