"""The `training` section. It is a bundle's provenance, and nothing at run time reads it."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, Field

from posec.choices import Curriculum, Learner
from posec.errors import unknown
from posec.schema import Record

MAX_EVALUATED_ARMS = 5000
type Reward = Literal["shaped", "reported", "success"]


def _learner_name(name: str) -> str:
    if name not in get_args(Learner) and ":" not in name:
        raise ValueError(f"{unknown('learner', name, get_args(Learner))}, or module:Class")
    return name


class Learning(Record):
    """A learner's settings, on arms or on any Gymnasium environment."""

    learner: Annotated[str, AfterValidator(_learner_name)] = "sac"
    steps: Annotated[int, Field(ge=1000)] = 3_000_000
    updates: Annotated[int, Field(ge=1, le=256)] = 8
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] | None = None
    memory: Annotated[int, Field(ge=100_000, le=20_000_000)] = 1_500_000
    width: Annotated[int, Field(ge=8, le=1024)] = 128
    discount: Annotated[float, Field(gt=0, lt=1)] = 0.97
    lookahead: Annotated[int, Field(ge=1, le=50)] = 5
    polish: Annotated[float, Field(ge=0, le=1)] = 0
    noise: Literal["action", "parameter"] = "action"
    population: Annotated[int, Field(ge=4, le=4096, multiple_of=2)] | None = None
    importance_mixing: bool = False
    exploration: Annotated[float, Field(gt=0, lt=1)] = 0.2


class Paper(Record):
    """The sizes of the paper's recipe: M1, M2 and M3 arms, TRPO's steps on each of the first, and SRACOS's budget."""

    base_arms: Annotated[int, Field(ge=1, le=1000)] = 100
    weight_arms: Annotated[int, Field(ge=2, le=1000)] = 20
    probe_arms: Annotated[int, Field(ge=1, le=1000)] = 20
    steps: Annotated[int, Field(ge=1000)] = 2_500_000
    budget: Annotated[int, Field(ge=10, le=100_000)] = 250
    reward: Reward = "reported"


class Training(Learning):
    shipped_parent: bool = True
    batch_arms: Annotated[int, Field(ge=2, le=16384)] = 256
    duration: Annotated[float, Field(gt=0, le=120)] | None = None
    reward: Reward = "shaped"
    retries: Annotated[float, Field(ge=0, le=1)] = 0
    edges: Annotated[float, Field(ge=0, le=1)] = 0
    entropy: Annotated[float, Field(ge=-5, le=0.5)] = -0.5
    curriculum: Curriculum | None = None
    paper: Paper = Field(default_factory=Paper)
    base_policies: Annotated[int, Field(ge=1, le=10_000)] = 100
    own_policies: dict[str, dict[str, float]] = Field(default_factory=dict)
    mixture_arms: Annotated[int, Field(ge=2, le=16384)] = 256
    probe_candidates: Annotated[int, Field(ge=10, le=100_000)] = 600
    estimator_arms: Annotated[int, Field(ge=64, le=200_000)] = 8000
    evaluation_arms: Annotated[int, Field(ge=2, le=MAX_EVALUATED_ARMS)] = 200
    evaluation_episodes: Annotated[int, Field(ge=1, le=1000)] = 10

    @classmethod
    def of_provenance(cls, provenance: dict[str, Any]) -> Self:
        """The settings that a stored bundle was made with, less any that this release no longer has."""
        return cls.parse(cls.without_unknown_keys(provenance.get("training", {})), "the bundle's provenance")
