"""The YAML file that `posec train` reads. It holds settings of three owners: the bundle, the cell and training."""

from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from posec.model.config import Arm, Config, Reflex
from posec.model.training_settings import Training
from posec.schema import Record


class _Topics(Record):
    joint_states: str = "joint_states"
    trajectory: str = "joint_trajectory_controller/joint_trajectory"


class CellDefaults(_Topics):
    """The driver's usual names. The simulator imitates them, and a cell file overrides them."""

    frame: str = "world"


class _Driver(_Topics):
    reflex: Reflex | None = None


def _as_xacro_writes(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


class _ArmSection(Arm):
    model: str
    arguments: dict[str, Annotated[str, BeforeValidator(_as_xacro_writes)]] = Field(default_factory=dict)
    frame: str = "world"


class _File(Config):
    arm: _ArmSection
    reflex: None = None  # the file has it under `driver`
    driver: _Driver = Field(default_factory=_Driver)
    training: Training = Field(default_factory=Training)

    @model_validator(mode="after")
    def _goals_in_workspace(self) -> Self:
        """Checked here and not in `Config`, so that stored bundles still open."""
        # An object's goal lies on the table, where the tool's tip does not go.
        axes = "xy" if self.task.object else "xyz"
        flies = self.task.kind in ("strike", "throw") or self.task.judged == "landing"
        for axis, goal, allowed in zip(axes, self.task.goal, self.limits.workspace or (), strict=False):
            if not flies and not allowed[0] <= goal[0] <= goal[1] <= allowed[1]:
                raise ValueError(
                    f"task.goal: along {axis} it spans {list(goal)}, which reaches outside "
                    f"limits.workspace, {list(allowed)}. The guard would keep the tool from those goals"
                )
        return self


class ConfigFile(NamedTuple):
    config: Config
    model: str
    arguments: dict[str, str]
    cell_defaults: CellDefaults
    training: Training


def parse_config_file(data: Any, source: object) -> ConfigFile:
    whole = _File.parse(data, source)
    config, cell_defaults, _ = split_by_owner(whole.model_dump())
    model, arguments = whole.arm.model, whole.arm.arguments
    return ConfigFile(Config.parse(config, source), model, arguments, CellDefaults(**cell_defaults), whole.training)


def split_by_owner(whole: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The bundle's part, the cell's and training's. Bundles of format 1 stored all three together, as the file does."""
    config, arm, cell_defaults = dict(whole), dict(whole["arm"]), dict(whole.get("driver", {}))
    training = config.pop("training", {})
    config.pop("driver", None)
    arm.pop("model", None)
    arm.pop("arguments", None)
    cell_defaults["frame"] = arm.pop("frame", "world")
    reflex = cell_defaults.pop("reflex", None)
    return config | {"arm": arm, "reflex": reflex}, cell_defaults, training
