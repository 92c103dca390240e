"""Arm families and tasks in MuJoCo. Importing this package registers its Gymnasium environments."""

import gymnasium

for _task in ("pusher", "pusher_gym", "striker", "thrower", "fr3_pusher"):
    gymnasium.register(
        f"posec/{_task.title().replace('_', '')}-v0",
        entry_point="posec_sim.env:ArmEnv",
        vector_entry_point="posec_sim.env:ArmVectorEnv",
        kwargs={"task": _task},
    )
