"""The YAML file that `posec train` reads. It holds settings of three owners: the bundle, the cell and training."""

from typing import Any, NamedTuple

from pydantic import Field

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


class _ArmSection(Arm):
    model: str
    frame: str = "world"


class _File(Config):
    arm: _ArmSection
    reflex: None = None  # the file has it under `driver`
    driver: _Driver = Field(default_factory=_Driver)
    training: Training = Field(default_factory=Training)


class ConfigFile(NamedTuple):
    config: Config
    model: str
    cell_defaults: CellDefaults
    training: Training


def parse_config_file(data: Any, source: object) -> ConfigFile:
    whole = _File.parse(data, source)
    config, cell_defaults, _ = split_by_owner(whole.model_dump())
    return ConfigFile(Config.parse(config, source), whole.arm.model, CellDefaults(**cell_defaults), whole.training)


def split_by_owner(whole: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The bundle's part, the cell's and training's. Bundles of format 1 stored all three together, as the file does."""
    config, arm, cell_defaults = dict(whole), dict(whole["arm"]), dict(whole.get("driver", {}))
    training = config.pop("training", {})
    config.pop("driver", None)
    arm.pop("model", None)
    cell_defaults["frame"] = arm.pop("frame", "world")
    reflex = cell_defaults.pop("reflex", None)
    return config | {"arm": arm, "reflex": reflex}, cell_defaults, training
