"""Drake, whose cell shares no code with our simulator. `benchmarks.second_engine` has the long runs."""

import gymnasium
import pytest

import posec
import posec_drake  # noqa: F401
from posec_drake.judge import Run


def test_the_fr3_pushes_in_drake_with_the_worst_conditions_together():
    env = gymnasium.make("posec/DrakeCell-v0", condition="worst_together", arm_seed=0)
    policy = posec.calibrate("fr3_pusher", env, seed=0)
    observation, done = env.reset(seed=1)[0], False
    while not done:
        observation, _, _, done, info = env.step(policy(observation))
    assert info["is_success"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("speed_slider", "speed slider"), ("echoed_states", "only echo"), ("inactive_controller", "is inactive")],
)
def test_a_driver_that_does_not_do_as_it_is_told_is_named(fr3, fault, cause):
    with pytest.raises(posec.CalibrationError, match=cause):
        Run(fr3, fault, 0).calibrate()
