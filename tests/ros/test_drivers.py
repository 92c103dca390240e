"""A stock driver and a camera that is not on TF, as drake_node has them."""

import time

from std_msgs.msg import Float64

from posec_msgs.action import Calibrate
from tests.ros.rig import Rig, wait


def test_a_tag_on_the_hand_a_camera_anywhere_and_a_stiff_servo():
    cell = {"tool_length": 0.18, "object_offset": [0.02, -0.01, -0.02], "condition": "everything+stiff_servo"}
    with Rig("fr3_pusher", driver="external", arm_seed=4, **cell) as rig:
        rig.spawn("drake_node")
        wait(lambda: rig.states)
        outcome = rig.launch().calibrate()
        assert (outcome.error_code, outcome.calibration.frame) == (Calibrate.Result.NONE, "tracker"), outcome.message
        rig.wait_ready()
        assert rig.episode().success
        assert rig.call("sim/judge").success


def test_a_speed_slider_that_is_down_or_silent_refuses_a_move(outside, outside_calibration):
    with outside(speed_scaling_topic="slider") as (rig, _):
        slider, value = rig.node.create_publisher(Float64, "slider", 1), [None]
        rig.node.create_timer(0.05, lambda: value[0] and slider.publish(Float64(data=value[0])))
        assert "slider is silent" in rig.launch(outside_calibration).call("start").message
        value[0] = 40.0
        wait(lambda: "at 40% of its speed" in rig.call("start").message)
        assert not rig.commands
        value[0] = 100.0
        time.sleep(0.2)
        rig.set_moving()
