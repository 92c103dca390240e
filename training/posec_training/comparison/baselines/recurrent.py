"""The paper's rival: an LSTM policy with dynamics randomisation.

It has a recurrent branch and a feed-forward one, as in Peng et al. The second starts as the parent, and both learn by
imitating that on their own episodes, so that this policy has all of the parent's training behind it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from posec.model.robot import Robot
from posec.schema import Array
from posec_training.comparison.baselines.student import Lesson, Student
from posec_training.recipe.parent import Parent

_MEMORY = 64
_BATCH = 32  # episodes
_PASSES = 12  # over as many episodes as each lesson adds


class Recurrent(Student):
    def __init__(self, parent: Parent, robot: Robot) -> None:
        super().__init__(parent, robot)
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self._layers = nn.ParameterList(torch.tensor(layer) for layer in parent.actor.layers)
        self._embed = nn.Sequential(nn.Linear(self.size, 2 * _MEMORY), nn.ReLU(), nn.Linear(2 * _MEMORY, _MEMORY))
        self._lstm, self._head = nn.LSTM(_MEMORY, _MEMORY), nn.Linear(_MEMORY, parent.actor.network.sizes[0])
        nn.init.zeros_(self._head.weight)
        nn.init.zeros_(self._head.bias)

    def begin(self, count: int) -> None:
        self._memory = None

    def act(self, sensed: Array, observation: Array) -> Array:
        with torch.no_grad():
            actions, _, self._memory = self._forward(torch.from_numpy(sensed)[None], self._memory)
        return actions[0].numpy()

    def learn(self, lessons: Iterator[Lesson], count: int, rng: np.random.Generator) -> None:
        recurrent = [*self._embed.parameters(), *self._lstm.parameters(), *self._head.parameters()]
        adam = torch.optim.Adam([{"params": recurrent}, {"params": list(self._layers)}], fused=True)
        episodes: list[tuple[Array, ...]] = []
        for done, lesson in enumerate(lessons):
            wanted = np.concatenate([lesson.features, lesson.parameter_inputs], axis=-1)
            episodes += zip(*(each.swapaxes(0, 1) for each in (lesson.sensed, wanted, lesson.actions)), strict=True)
            for group, rate in zip(adam.param_groups, (4e-3, 2e-4), strict=True):
                group["lr"] = rate * min(1, 1.5 * (1 - done / count))
            for _ in range(_PASSES * wanted.shape[1] // _BATCH):
                chosen = zip(*(episodes[index] for index in rng.integers(len(episodes), size=_BATCH)), strict=True)
                sensed, inputs, actions = (torch.from_numpy(np.stack(each, axis=1)) for each in chosen)
                taken, estimates, _ = self._forward(sensed, None)
                # The parent's own inputs are a second, denser teacher.
                loss = (taken - actions).abs().mean() + 3 * (estimates - inputs).abs().mean()
                adam.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(recurrent, 1)
                adam.step()

    def _forward(self, sensed: Tensor, memory: Any) -> tuple[Tensor, Tensor, Any]:
        """The actions, the inputs that the feed-forward branch got, and the LSTM's state."""
        actor, size = self.parent.actor, len(self.parent.mean)
        hidden, memory = self._lstm(self._embed(sensed), memory)
        x = estimates = self._head(hidden) + nn.functional.pad(sensed[..., :size], (0, actor.network.sizes[0] - size))
        for index, layer in enumerate(self._layers):
            x = getattr(torch, actor.network.activation)(x) if index else x
            x = x @ layer[:-1] + layer[-1]
        return x.clip(-1, 1) if actor.clipped else x.tanh(), estimates, memory
