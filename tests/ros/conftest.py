from contextlib import contextmanager

import pytest

import posec
from tests.gym_pusher import gym_pusher
from tests.ros.outside_driver import OutsideDriver
from tests.ros.rig import Rig, prioritise
from tests.ros.stall_meter import LEAST_STALL, StallMeter

LENGTHS = (0.45, 0.33)


class HostStalled(Exception):
    pass


@pytest.fixture(scope="session", autouse=True)
def stall_meter():
    with StallMeter() as meter:
        for sleeper in meter.sleepers:
            prioritise(sleeper.pid)
        yield meter


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two workers run the cells. Three cells at once can fill a core, and the kernel then pauses them all for 50 ms."""
    for index, item in enumerate(item for item in items if item.path.parent.name == "ros"):
        item.add_marker(pytest.mark.xdist_group(f"cell{index % 2}"))
        item.add_marker(pytest.mark.flaky(reruns=4, only_rerun="HostStalled"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """The watchdogs rightly stop the arm when the computer stalls. Only a failure beside such a stall is run again."""
    meter = item.funcargs["stall_meter"]
    meter.longest()
    try:
        return (yield)
    except Exception as error:
        if (stall := meter.longest()) > LEAST_STALL:
            raise HostStalled(f"a core stood still for {stall * 1e3:.0f} ms, and then: {error!r}") from error
        raise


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
