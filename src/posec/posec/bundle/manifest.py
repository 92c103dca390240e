"""manifest.json: everything in a bundle but its model files."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from posec.model.config_file import CellDefaults
from posec.model.robot import Robot
from posec.schema import NonNegative, Positive, Range, Record

FORMAT = 2
ARM_FILE = "arm.xml"
SOURCE_FILE = "source.urdf"
type FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class PolicyFile(Record):
    """An ONNX graph of one or more base policies, and the arm that each was made for.

    A refined policy has all the weight on arms `within` these distances of its own, in unit coordinates, and else none.
    """

    file: FileName
    arms: Annotated[list[list[float]], Field(min_length=1)]
    within: list[Positive] | None = None


class Trust(Record):
    """What good arms looked like in simulation. `deviation_scale` makes stated intervals hold 95% of the time.

    `tolerated` has each parameter's least and greatest value, in unit coordinates, at which the policy still worked.
    """

    deviation_scale: list[Positive]
    max_residual: Positive
    max_hand_gap: Positive = 0.012
    max_load: Positive | None = None
    tolerated: list[Range] | None = None


class Manifest(Record):
    """The id covers all but the last three keys, which do not change what the bundle does."""

    format: int = FORMAT
    id: str = ""
    robot: Robot
    probes: Annotated[list[list[float]], Field(min_length=1)]
    policies: Annotated[list[PolicyFile], Field(min_length=1)]
    importance: list[NonNegative]
    locality: Positive
    regression: list[list[float]] | None = None
    trust: Trust
    files: dict[FileName, str] = Field(default_factory=dict)
    cell_defaults: CellDefaults = Field(default_factory=CellDefaults)
    provenance: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        arms = [arm for policy in self.policies for arm in policy.arms]
        limits = [policy.within for policy in self.policies if policy.within is not None]
        shared = sum(len(policy.arms) for policy in self.policies if policy.within is None)
        if not shared:
            raise ValueError("some base policy must serve every arm, and so have no `within`")
        rows = 3 * self.robot.config.probes.count + 1
        if self.regression is not None and [len(row) for row in self.regression] != [shared] * rows:
            raise ValueError(f"`regression` needs {rows} rows of {shared} values")
        if {len(row) for row in [*arms, *limits, self.importance, self.trust.deviation_scale]} != {
            len(self.robot.parameters)
        }:
            raise ValueError(
                f"each base arm, `importance` and `deviation_scale` need {len(self.robot.parameters)} values"
            )
        if self.trust.tolerated is not None and len(self.trust.tolerated) != len(self.robot.parameters):
            raise ValueError(f"`tolerated` needs {len(self.robot.parameters)} ranges")
        if {len(probe) for probe in self.probes} != {len(self.robot.joints)}:
            raise ValueError(f"each probe needs {len(self.robot.joints)} values")
        return self
