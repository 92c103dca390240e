"""Arm families and tasks in MuJoCo. Importing this package registers its Gymnasium environments."""

import gymnasium

for _name, _task in {"Pusher": "pusher", "Fr3Pusher": "fr3_pusher"}.items():
    gymnasium.register(
        f"posec/{_name}-v0",
        entry_point="posec_sim.env:ArmEnv",
        vector_entry_point="posec_sim.env:ArmVectorEnv",
        kwargs={"task": _task},
    )
