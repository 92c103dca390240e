"""A second guard, in another process, that only ever sends the safe command: when the first has fallen silent."""

from posec.control.modes import Step
from posec.safety.guard import Guard
from posec.schema import Array


class StandIn:
    """Give `guard` each joint state while the arm moves."""

    def __init__(self, guard: Guard) -> None:
        self.guard, self.active = guard, False

    def take_over(self, now: float, sent: Array | None) -> None:
        """`sent` is the last command that the first guard is known to have given."""
        self.active = True
        self.guard.take_over(now, sent)

    def command(self, now: float) -> Step | None:
        """Call after each state and at each tick."""
        if not self.active:
            return None
        if finished := not self.guard.braking:
            self.guard.retire()
        step = self.guard.command(now)
        if finished and not self.guard.busy:
            self.active = False
            self.guard.forget()
        return step
