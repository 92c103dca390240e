"""The default recipe, stage by stage."""
