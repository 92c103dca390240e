"""A picture of what `posec init` chose, drawn without OpenGL."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from posec.model.body import Body
from posec.model.kinematics import cross, length
from posec.model.robot import Robot
from posec.model.shapes import Obstacle
from posec.model.transforms import from_euler, inverse, transform
from posec.safety.clearance import place
from posec.schema import Array
from posec_sim.init_config.surfaces import Surface, moved, primitive
from posec_sim.plain_arm import Resting

_COLORS = {
    "links": "#8a8f98",
    "capsules": "#3d85d8",
    "tool": "#d62728",
    "goals": "#2ca02c",
    "surroundings": "#e69a2e",
    "table": "#8c6d46",
}
_CELLS = 170  # across a view: about one for every two pixels
_HALF_TURN = np.linspace(-np.pi / 2, np.pi / 2, 13)


def draw(robot: Robot, resting: Resting, surfaces: list[Surface], signature: str) -> bytes:
    """A PNG of the arm at its start pose, with its middle tool, from three sides."""
    config, kinematics = robot.config, robot.chain.of(robot.family.nominal)
    frames = np.array([*kinematics.frames(robot.start)[:-1], np.eye(4)])
    frames[:-1, 2, 3] += kinematics.table_rise
    rests = [*map(inverse, resting.frames), np.eye(4)]
    links = np.concatenate(
        [
            moved(surface.triangles, frames[carrier] @ rests[carrier] @ pose)
            for surface, carrier, pose in zip(surfaces, resting.carrier, resting.poses, strict=True)
        ]
    )
    ends = [robot.chain.origins[-1, :3, 3], robot.chain.of(robot.family.center).origins[-1, :3, 3]]
    tool = moved(np.array(ends), frames[-2])
    skeleton = np.vstack([frames[:-1, :3, 3], tool[0]])
    goal = np.array(config.task.goal, float)
    if config.task.object:
        goal[2, 1] += config.task.object.height
    solids = {
        "goals": [primitive("box", np.ptp(goal, axis=1) / 2) + goal.mean(1)],
        "surroundings": [_solid(each, skeleton) for each in config.arm.surroundings.values()],
    }
    capsules = _capsules(robot, frames)
    seen = np.vstack([*(ends for ends, _ in capsules), tool, goal.T, [*skeleton[0, :2], config.task.table]])
    outward = "xy"[int(np.argmax(np.abs(goal.mean(1) - skeleton[0])[:2]))]
    views = {
        "From the side": (np.eye(3)[["xyz".index(outward), 2]], (outward, "z")),
        "From the front": (np.eye(3)[[1 - "xyz".index(outward), 2]], ("yx"["xy".index(outward)], "z")),
        "From above": (np.eye(3)[:2], ("x", "y")),
    }
    figure = Figure(figsize=(15, 5.6))
    figure.subplots_adjust(0.05, 0.16, 0.99, 0.88)
    half = 0.6 * np.ptp(seen, axis=0).max() + max(radius for _, radius in capsules)
    links = _coarsened(links, 2 * half / _CELLS)
    for axes, (title, (view, labels)) in zip(figure.subplots(1, 3), views.items(), strict=True):
        for kind, shapes in solids.items():
            outlines = [_outline(shape.reshape(-1, 3) @ view.T) for shape in shapes]
            _fill(axes, outlines, kind, 0.3 if kind == "goals" else 0.1, 4 if kind == "goals" else 1)
        _fill(axes, [_stadium(ends @ view.T, radius) for ends, radius in capsules], "capsules", 0.1, 3)
        _shade(axes, links, view)
        axes.plot(*(skeleton @ view.T).T, "o-", color="black", linewidth=1, markersize=3, zorder=5)
        axes.plot(*(tool @ view.T).T, color=_COLORS["tool"], linewidth=4, solid_capstyle="butt", zorder=6)
        if labels[1] == "z":
            axes.axhline(config.task.table, color=_COLORS["table"], linewidth=2)
        x, y = view @ (seen.max(0) + seen.min(0)) / 2
        axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal", title=title)
        axes.set(xlabel=f"{labels[0]} (m)", ylabel=f"{labels[1]} (m)")
    figure.suptitle(f"{config.name} at its start pose", parse_math=False)
    handles = [Patch(color=color, label=label) for label, color in _COLORS.items()]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), frameon=False)
    figure.savefig(png := BytesIO(), format="png", dpi=90, metadata={"Software": signature})
    return png.getvalue()


def _capsules(robot: Robot, frames: Array) -> list[tuple[Array, float]]:
    """The arm's own or, where it has none, the spheres that the guard takes from its skeleton."""
    carriers = dict(zip([*robot.joints, None], frames, strict=True))
    if capsules := robot.config.arm.body:
        return [(moved(np.array(each.ends), carriers[each.joint]), each.radius) for each in capsules]
    body, kinematics = Body(robot), robot.chain.of(robot.family.center)
    points = place(body, kinematics, body.centers(kinematics), robot.start).points
    return [(np.array([p, p]), r) for p, r in zip(points[~body.is_tool], body.radii[~body.is_tool], strict=True)]


def _solid(obstacle: Obstacle, skeleton: Array) -> Array:
    """The only plane that `init` writes is a ceiling."""
    pose = transform(np.array(obstacle.position), from_euler(np.array(obstacle.rpy)))
    if obstacle.radius and obstacle.height:
        return moved(primitive("cylinder", np.array([obstacle.radius, obstacle.height / 2, 0])), pose)
    return moved(
        primitive("box", np.divide(obstacle.size or np.ptp(skeleton, axis=0).max() * np.array([9, 9, 0]), 2)), pose
    )


def _outline(points: Array) -> Array:
    """Of a convex shape: its outermost point in each direction."""
    angles = np.linspace(0, 2 * np.pi, 90) + 0.01
    return points[(np.column_stack([np.cos(angles), np.sin(angles)]) @ points.T).argmax(1)]


def _stadium(ends: Array, radius: float) -> Array:
    x, y = ends[1] - ends[0]
    angles = np.arctan2(y, x) + _HALF_TURN
    arc = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([ends[1] + arc, ends[0] - arc])


def _fill(axes: Axes, outlines: list[Array], kind: str, opacity: float, layer: int) -> None:
    color = to_rgb(_COLORS[kind])
    axes.add_collection(
        PolyCollection(outlines, facecolors=[(*color, opacity)], edgecolors=[color], linewidths=0.7, zorder=layer)
    )


def _coarsened(triangles: Array, cell: float) -> Array:
    """The corners in each cell of a grid become one, at their mean. Fine meshes would take seconds to draw."""
    corners = triangles.reshape(-1, 3)
    keys = np.floor(corners / cell).astype(np.int64) @ [1, 2**20, 2**40]
    _, merged, counts = np.unique(keys, return_inverse=True, return_counts=True)
    points = np.column_stack([np.bincount(merged, axis) / counts for axis in corners.T])
    faces = merged.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
    return points[np.unique(np.sort(faces), axis=0)]


def _normals(triangles: Array) -> Array:
    return cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def _shade(axes: Axes, triangles: Array, view: Array) -> None:
    """Far triangles first, each as bright as it faces the viewer."""
    toward = cross(view[0], view[1])
    triangles = triangles[np.argsort(triangles.mean(1) @ toward)]
    normals = _normals(triangles)
    light = 0.7 + 0.7 * np.abs(normals @ toward) / (length(normals) + 1e-20)
    colors = light[:, None] * to_rgb(_COLORS["links"])
    axes.add_collection(PolyCollection(triangles @ view.T, facecolors=colors, antialiased=False, zorder=2))
