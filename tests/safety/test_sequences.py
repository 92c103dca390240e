"""Nothing moves unasked, no command breaks a limit, and no stop is lost, whatever the guard is fed."""

import pytest

from posec.safety import SafetyFilter
from posec.safety.arbiter import Arbiter, Ticket
from posec.safety.limits.passivity import PassivityLimit
from posec.safety.outputs import TargetOutput
from tests.safety.sequences import play


def test_random_sequences_break_no_rule():
    seen = play(range(2000))
    assert min(seen["leases"], seen["commands"], seen["safe commands"]) > 1000
    assert seen["stops"] > 200


@pytest.mark.parametrize(
    ("owner", "name", "broken", "rule"),
    [
        (Arbiter, "on_stop", lambda *_: None, "a stop was lost"),
        (Ticket, "is_void", lambda self, _, __, stops, ___: setattr(self, "stops", stops), "a stop was lost"),
        (Arbiter, "_silent_peer", lambda *_: None, "without the other nodes"),
        (SafetyFilter, "outermost", lambda _, angles, before=None: angles, "position limit"),
        (PassivityLimit, "torques", lambda *_: None, "a torque that nobody asked for"),
        (
            TargetOutput,
            "_filtered",
            lambda _, targets, *__: (targets, targets[0] == targets[0]),
            "limit|quick|workspace",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_rules_catch_a_guard_that_is_broken_on_purpose(monkeypatch, owner, name, broken, rule):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(AssertionError, match=rule):
        play(range(2000))
