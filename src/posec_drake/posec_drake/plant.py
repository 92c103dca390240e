"""The arm, its tool, the table and the object, as a Drake plant."""

import logging
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import fromstring
from pydrake.common.eigen_geometry import Quaternion
from pydrake.geometry import Cylinder, HalfSpace, ProximityProperties, Shape, Sphere
from pydrake.math import RigidTransform, RollPitchYaw, RotationMatrix
from pydrake.multibody.plant import AddMultibodyPlantSceneGraph, CoulombFriction, MultibodyPlant
from pydrake.multibody.tree import (
    FixedOffsetFrame,
    ModelInstanceIndex,
    PdControllerGains,
    PrismaticJoint,
    RevoluteJoint,
    RigidBody,
    RotationalInertia,
    SpatialInertia,
)
from pydrake.systems.analysis import Simulator
from pydrake.systems.framework import DiagramBuilder

from posec.bundle import Bundle
from posec.bundle.manifest import ARM_FILE
from posec.errors import PosecError
from posec.schema import Array
from posec_drake.setups import Setup

STEP = 0.005  # s
_STICKING = 0.002  # rad/s, below which a joint's dry friction acts as a damper
_ROD_FRICTION = 0.3
_STIFFNESS = 2e5  # N/m of each body's surface
_BEADS = 7  # spheres that stand for the end of the rod
_FEET = 6

# Drake would say for each table that nothing deformable can touch it.
logging.getLogger("drake").addFilter(lambda record: "deformable contact" not in record.getMessage())


def _numbers(element: Element, key: str, default: str = "0") -> Array:
    return np.array(element.get(key, default).split(), float)


def _pose(element: Element) -> RigidTransform:
    turn = _numbers(element, "quat", "1 0 0 0")
    return RigidTransform(Quaternion(turn / np.linalg.norm(turn)), _numbers(element, "pos", "0 0 0"))


def _inertia(body: Element) -> SpatialInertia:
    if (inertial := body.find("inertial")) is None:
        raise PosecError(f"the Drake cell needs each link's inertia, and the model gives none for {body.get('name')}")
    moments = RotationalInertia(*_numbers(inertial, "fullinertia"))
    return SpatialInertia.MakeFromCentralInertia(_numbers(inertial, "mass")[0], _numbers(inertial, "pos"), moments)


def _add_arm(
    plant: MultibodyPlant, bundle: Bundle, setup: Setup | None
) -> tuple[ModelInstanceIndex, RigidBody, RigidTransform]:
    """The bundle's model or, with a `setup`, the real arm. Returns its last link, and the flange's pose on that."""
    root, arm = fromstring(bundle.files[ARM_FILE]), plant.AddModelInstance("arm")
    parent, brakes = plant.world_body(), plant.AddModelInstance("friction") if setup else None
    for index, element in enumerate(root.iter("body")):
        name, described, origin = element.get("name"), next(element.iter("joint")), _pose(element)
        if setup:
            origin = RigidTransform(origin.rotation(), origin.translation() * setup.stretch[index])
            origin = origin @ RigidTransform(RollPitchYaw(setup.joint_tilts[index]), setup.joint_shifts[index])
        body = plant.AddRigidBody(name, arm, _inertia(element))
        kind, axis = PrismaticJoint if described.get("type") == "slide" else RevoluteJoint, _numbers(described, "axis")
        seat = plant.AddFrame(FixedOffsetFrame(f"{name}_seat", parent.body_frame(), origin, arm))
        joint = plant.AddJoint(kind(name, seat, body.body_frame(), axis, damping=_numbers(described, "damping")[0]))
        parent = body
        if not setup:
            continue
        config, rotor = bundle.robot.config, _numbers(described, "armature")[0] * setup.rotors
        motor = plant.AddJointActuator(name, joint, config.limits.torque[index])
        stiffness, damping = setup.gains * bundle.robot.gains[:, index]
        motor.set_controller_gains(PdControllerGains(p=stiffness, d=damping))
        # Drake's joints have no dry friction. A weightless shaft turns with each, under a brake of limited torque.
        shaft = plant.AddRigidBody(f"{name}_shaft", brakes, SpatialInertia.SolidSphereWithMass(1e-3, 0.1))
        turning = plant.AddJoint(RevoluteJoint(f"{name}_shaft", plant.world_frame(), shaft.body_frame(), [0, 0, 1]))
        friction = max(_numbers(described, "frictionloss")[0] * setup.friction[index], 1e-6)
        brake = plant.AddJointActuator(f"{name}_brake", turning, friction)
        brake.set_default_rotor_inertia(0.1 * rotor)
        motor.set_default_rotor_inertia(0.9 * rotor)
        brake.set_controller_gains(PdControllerGains(p=0, d=friction / _STICKING))
        plant.AddCouplerConstraint(turning, joint, 1.0)
    flange = _pose(next(root.iter("site"))) @ RigidTransform(np.array(bundle.robot.config.arm.hand_offset, float))
    return arm, parent, flange


class Model:
    """The arm as its maker describes it, which is all that a driver knows."""

    def __init__(self, bundle: Bundle) -> None:
        self._plant = MultibodyPlant(0)
        _, self._last, self._flange = _add_arm(self._plant, bundle, None)
        self._plant.mutable_gravity_field().set_gravity_vector(bundle.robot.gravity)
        self._plant.Finalize()
        self._context = self._plant.CreateDefaultContext()

    def holding_torques(self, angles: Array) -> Array:
        self._plant.SetPositions(self._context, angles)
        return -self._plant.CalcGravityGeneralizedForces(self._context)

    def flange(self, angles: Array) -> RigidTransform:
        self._plant.SetPositions(self._context, angles)
        return self._plant.EvalBodyPoseInWorld(self._context, self._last) @ self._flange


class Plant:
    """The robot holds up its own links, and is not told of the payload. Poses are in the frame of the arm's base."""

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        builder, config = DiagramBuilder(), bundle.robot.config
        self._plant = plant = AddMultibodyPlantSceneGraph(builder, STEP)[0]
        plant.set_contact_model(type(plant.get_contact_model()).kPoint)
        plant.SetUseSampledOutputPorts(False)
        plant.mutable_gravity_field().set_gravity_vector(bundle.robot.gravity)
        self._arm, self._last, flange = _add_arm(plant, bundle, setup)
        self._brakes, self._joints = plant.GetModelInstanceByName("friction"), len(bundle.robot.joints)
        plant.set_gravity_enabled(self._arm, False)
        axis = np.array(config.arm.tool_axis, float)
        along = RotationMatrix.MakeFromOneVector(axis, 2) if abs(axis[2] - 1) > 1e-9 else RotationMatrix()
        self.tip_on_link = flange @ RigidTransform(along, setup.tool_length * axis / np.linalg.norm(axis))
        self._add_tool(setup, config.arm.tool_radius or 0)
        table = RigidTransform([0, 0, setup.table_height])
        self._add_surface(plant.world_body(), table, HalfSpace(), "table", setup.table_friction)
        self._object = self._add_object(setup, thing.radius, thing.height) if (thing := config.task.object) else None
        plant.Finalize()
        self._simulator = Simulator(builder.Build())
        self._context = plant.GetMyMutableContextFromRoot(self._simulator.get_mutable_context())
        self._wanted = plant.get_desired_state_input_port(self._arm).FixValue(self._context, np.zeros(2 * self._joints))
        plant.get_desired_state_input_port(self._brakes).FixValue(self._context, np.zeros(2 * self._joints))
        self._steps = 0

    def _add_surface(self, body: RigidBody, pose: RigidTransform, shape: Shape, name: str, friction: float) -> None:
        properties = ProximityProperties()
        properties.AddProperty("material", "coulomb_friction", CoulombFriction(friction, friction))
        properties.AddProperty("material", "point_contact_stiffness", _STIFFNESS)
        properties.AddProperty("material", "hunt_crossley_dissipation", 10.0)
        self._plant.RegisterCollisionGeometry(body, pose, shape, name, properties)

    def _add_tool(self, setup: Setup, radius: float) -> None:
        plant, middle = self._plant, self.tip_on_link @ RigidTransform([0, 0, -setup.tool_length / 2])
        weight = SpatialInertia.SolidSphereWithMass(max(setup.payload, 1e-6), 0.04)
        load = plant.AddRigidBody("payload", plant.AddModelInstance("payload"), weight)
        plant.WeldFrames(self._last.body_frame(), load.body_frame(), middle)
        for bead in range(_BEADS):
            at = self.tip_on_link @ RigidTransform([0, 0, -radius * (1 + 0.75 * bead)])
            self._add_surface(self._last, at, Sphere(radius), f"rod_{bead}", _ROD_FRICTION)

    def _add_object(self, setup: Setup, radius: float, height: float) -> RigidBody:
        """A cylinder on small feet, since one point of contact would not hold it level."""
        weight = SpatialInertia.SolidCylinderWithMass(setup.object_mass, radius, height, [0, 0, 1])
        body, foot = self._plant.AddRigidBody("object", self._plant.AddModelInstance("object"), weight), radius / 20
        self._add_surface(body, RigidTransform(), Cylinder(radius, height - foot), "side", _ROD_FRICTION)
        for angle in np.linspace(0, 2 * np.pi, _FEET, endpoint=False):
            at = RigidTransform([0.9 * radius * np.cos(angle), 0.9 * radius * np.sin(angle), foot - height / 2])
            self._add_surface(body, at, Sphere(foot), f"foot_{angle:.1f}", setup.table_friction)
        return body

    def place_arm(self, angles: Array) -> None:
        for instance in (self._arm, self._brakes):
            self._plant.SetPositionsAndVelocities(self._context, instance, np.concatenate([angles, 0 * angles]))

    def place_object(self, pose: RigidTransform) -> None:
        if self._object:
            instance = self._object.model_instance()
            self._plant.SetFreeBodyPose(self._context, self._object, pose)
            self._plant.SetVelocities(self._context, instance, np.zeros(6))

    def step(self, angles: Array, velocities: Array) -> None:
        """Advance by STEP, with the servo asked for this state."""
        self._wanted.GetMutableData().get_mutable_value().SetFromVector(np.concatenate([angles, velocities]))
        self._steps += 1
        self._simulator.AdvanceTo(self._steps * STEP - 1e-9)

    def joints(self) -> tuple[Array, Array]:
        state = self._plant.GetPositionsAndVelocities(self._context, self._arm)
        return state[: self._joints], state[self._joints :]

    def tip(self) -> RigidTransform:
        """Its z axis is the tool's."""
        return self._plant.EvalBodyPoseInWorld(self._context, self._last) @ self.tip_on_link

    def object(self) -> RigidTransform:
        return self._plant.EvalBodyPoseInWorld(self._context, self._object)

    def tip_at(self, angles: Array) -> Array:
        """Where the tip would be. The arm itself does not move."""
        context = self._plant.CreateDefaultContext()
        self._plant.SetPositions(context, self._arm, angles)
        return (self._plant.EvalBodyPoseInWorld(context, self._last) @ self.tip_on_link).translation()
