from contextlib import contextmanager

import pytest

import posec
from tests.gym_pusher import gym_pusher
from tests.ros.outside_driver import OutsideDriver
from tests.ros.rig import Rig

LENGTHS = (0.45, 0.33)


def pytest_collection_modifyitems(items):
    # A shared computer sometimes stalls for longer than the watchdogs allow, and they then rightly stop the arm.
    for item in items:
        if item.path.parent.name == "ros":
            item.add_marker(pytest.mark.flaky(reruns=4))


@pytest.fixture(scope="session")
def outside_calibration():
    return posec.calibrate("pusher", gym_pusher(*LENGTHS), seed=0).calibration


@pytest.fixture
def outside():
    """A rig whose driver is Gymnasium's Pusher."""

    @contextmanager
    def make(qos=10, **parameters):
        rig = Rig(driver="external", **parameters)
        driver = OutsideDriver(rig.node, LENGTHS, qos)
        with rig:
            yield rig, driver

    return make
