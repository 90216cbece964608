"""One scripted walk: a load lands, a push comes and goes, and the floor turns slippery."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from envs.ground.patterns import COURSE_TREADS
from envs.ground.surfaces import Surface
from envs.robot import GO2_MASS, mass_ratio
from envs.tasks.walk import course
from rma.config import VideoConfig
from rma.runs.run import Run
from rma.terminal import progress
from rma.view.depth_image import depth_image
from rma.view.encoding import Studio, add_sky, add_tiles, captioned, side_by_side
from rma.view.ground_mesh import ground_mesh
from rma.view.steered import USUAL_FRICTION, Controls, Glimpse, Scene, Steered, load_box, to_draw

_LOAD_AT = 2.0
_PUSH_AT = 4.0
_SLIP_AT = 7.0
_FLOOR = (0.93, 0.93, 0.91, 1)
_ICE = (0.72, 0.86, 0.97, 1)
_STAIRS = (0.72, 0.68, 0.6, 1)
_LOAD = (0.84, 0.37, 0, 1)
_IN_VIEW = np.array([[3.0, 1.2], [1.5, 3.5]])
"""Metres from a robot that the camera sees: behind and to its right, then ahead and to its left."""


@dataclass(frozen=True)
class _Script:
    """As `VideoConfig` describes each."""

    speed: float
    payload: float
    push: float
    friction: float
    seconds: float


_ON_THE_LEVEL = _Script(speed=0.7, payload=10, push=40, friction=0.1, seconds=10)
_ON_STAIRS = _Script(course.COMMAND[0], payload=3, push=15, friction=USUAL_FRICTION, seconds=11)


def film_walk(
    run: Run, config: VideoConfig, every: int
) -> tuple[list[np.ndarray], dict[str, float | None]]:
    """A frame for one step in `every`, and when each policy fell."""
    steered = Steered(run, config.world)
    usual = _ON_STAIRS if steered.on_course else _ON_THE_LEVEL
    given = {name: value for name in vars(usual) if (value := getattr(config, name)) is not None}
    script = replace(usual, **given)
    command = (config.speed is None and run.world.command) or (script.speed, 0, 0)
    scene = steered.start(len(steered.policies), config.seed)
    glimpses = list(_walk(steered, scene, command, script))

    spec = to_draw(run.robot, level_floor=steered.on_course or not steered.uneven)
    spec.visual.headlight.ambient = [0.65] * 3
    spec.visual.headlight.diffuse = [0.55] * 3
    places = np.concatenate([glimpse.qpos[:, :2] for glimpse in glimpses])
    if steered.uneven:
        add = _add_course if steered.on_course else _add_ground
        add(spec, steered.surface(scene), places.min(axis=0), places.max(axis=0))
        add_sky(spec, _FLOOR[:3])
    frames = []
    fell_at: dict[str, float | None] = dict.fromkeys(steered.policies)
    camera = _Camera(spec, steered, config.height)
    with camera, progress("video", 0, len(glimpses)) as advance:
        for step, glimpse in enumerate(glimpses):
            for name, has_fallen in zip(steered.policies, glimpse.fallen, strict=True):
                if has_fallen and fell_at[name] is None:
                    fell_at[name] = step * steered.dt
            if step % every == 0:
                panels = [
                    _panel(camera.of_robot(glimpse, row), glimpse, row, name, fell_at[name])
                    for row, name in enumerate(steered.policies)
                ]
                frames.append(side_by_side(panels))
                advance(step, "")
    return frames, fell_at


def _walk(
    steered: Steered, scene: Scene, command: tuple[float, ...], script: _Script
) -> Iterator[Glimpse]:
    count = len(steered.policies)
    size = mass_ratio(steered.robot.mass, GO2_MASS)
    for step in range(round(script.seconds / steered.dt)):
        time = step * steered.dt
        friction = script.friction if time >= _SLIP_AT else USUAL_FRICTION
        push = size * script.push * (_PUSH_AT <= time < _SLIP_AT)
        rows = command, [friction], [size * script.payload * (time >= _LOAD_AT)], [0, push], [0]
        alike = (np.tile(np.array(row, np.float32), (count, 1)) for row in rows)
        scene, glimpse = steered.step(scene, Controls(np.arange(count), *alike))
        yield glimpse


class _Camera(Studio):
    def __init__(self, spec: mujoco.MjSpec, steered: Steered, height: int) -> None:
        add_tiles(spec, "floor", per_metre=2)
        box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": [1, 1, 1], "pos": [0, 0, 1]}
        spec.body("trunk").add_geom(name="load", mass=0, **box)
        spec.stat.extent = 2
        super().__init__(spec, height)
        self._robot = steered.robot
        self._uneven = steered.uneven
        distance, azimuth, elevation = (5.2, 90, -14) if steered.on_course else (4.2, 110, -26)
        self.view.distance = distance * self._robot.height
        self.view.azimuth = azimuth
        self.view.elevation = elevation
        self._raised: dict[int, float] = {}

    def of_robot(self, glimpse: Glimpse, row: int) -> np.ndarray:
        load = self.model.geom("load")
        sides, load.pos = load_box(self._robot, glimpse.truth["payload"][row, 0])
        load.size = sides / 2
        load.rgba = _LOAD if sides.any() else (0, 0, 0, 0)
        slippery = glimpse.truth["friction"][row, 0] < 0.99 * USUAL_FRICTION
        self.model.geom("floor").rgba = _ICE if slippery else _FLOOR
        self.data.qpos = glimpse.qpos[row]
        ground_height = (
            glimpse.qpos[row, 2] - glimpse.truth["height"][row, 0] if self._uneven else 0
        )
        # Eased, as the ground's height under the feet jumps with each step.
        self._raised[row] = 0.85 * self._raised.get(row, ground_height) + 0.15 * ground_height
        self.view.lookat = [*glimpse.qpos[row, :2], self._raised[row] + self._robot.height]
        return self.shot()


def _add_course(spec: mujoco.MjSpec, course: Surface, low: np.ndarray, high: np.ndarray) -> None:
    """Cut off just to the right of where the robots walked, so that its profile shows."""
    tread = float(np.squeeze(course.pattern.cell))
    right = low[1] - 0.3
    left = high[1] + 0.6
    for x in tread * (np.arange(COURSE_TREADS) + 0.5):
        half = float(np.squeeze(course.height(x, 0))) / 2
        if half > 0:
            stair = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, rgba=_STAIRS)
            stair.pos = [x, (left + right) / 2, half]
            stair.size = [tread / 2, (left - right) / 2, half]


def _add_ground(spec: mujoco.MjSpec, surface: Surface, low: np.ndarray, high: np.ndarray) -> None:
    """As much as the camera sees of robots that stay between these (x, y) corners."""
    ground = ground_mesh(surface, low - _IN_VIEW[0], high + _IN_VIEW[1])
    mesh = spec.add_mesh(name="ground", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    mesh.uservert = ground.vertices.ravel()
    mesh.userface = ground.faces.ravel()
    floor = spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_MESH)
    floor.meshname = "ground"
    floor.contype = floor.conaffinity = 0


def _panel(
    shot: np.ndarray, glimpse: Glimpse, row: int, policy: str, fell_at: float | None
) -> np.ndarray:
    def figures(values: dict[str, np.ndarray]) -> str:
        friction, load, push = (values[name][row] for name in ("friction", "payload", "push"))
        return f"friction {friction[0]:.2f}, {load[0]:z.0f} kg, push {np.hypot(*push):.0f} N"

    footer = f"simulated; {abs(glimpse.qpos[row, 1]):.1f} m off its line"
    if fell_at is not None:
        return captioned(shot, f"{policy}: fell at {fell_at:.1f} s", [], footer)
    if policy != "student":
        return captioned(shot, policy, [f"truth: {figures(glimpse.truth)}"], footer)
    lines = [f"truth: {figures(glimpse.truth)}", f"reads: {figures(glimpse.estimates)}"]
    panel = captioned(shot, policy, lines, footer)
    if glimpse.depth is not None:
        inset = depth_image(glimpse.depth[row], zoom=len(panel) // 80)
        panel[-len(inset) :, -inset.shape[1] :] = inset
    return panel
