"""Choices that both the configuration and the command line offer. It imports nothing slow."""

from typing import Literal

Learner = Literal["sac", "td3", "ddpg", "trpo", "cem", "cem-rl", "erl", "gep", "gep-pg"]
Curriculum = Literal["accuracy", "arms", "curious"]
Part = Literal["randomised", "lstm", "adaptive", "nominal", "uniform", "untracked", "paper", "probes", "refinement"]
