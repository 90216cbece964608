"""A run's policies side by side, on one scripted walk."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from envs.errors import InputError, import_extra
from envs.ground.surfaces import Surface
from envs.robot import GO2_MASS, Robot, mass_ratio
from envs.settings import override
from rma.config import VideoConfig
from rma.files import require_replaceable, staged
from rma.runs.guards import require_writable
from rma.runs.newest import at_newest
from rma.runs.run import open_quadruped_run
from rma.terminal import progress
from rma.view.ground_mesh import Mesh, ground_mesh
from rma.view.steered import USUAL_FRICTION, Controls, Scene, Sight, Steered, load_box, to_draw

_MARK = "made by rma video"
_LOAD_AT, _PUSH_AT, _SLIP_AT, _FRAME_SECONDS = 2.0, 4.0, 7.0, 0.04
_FLOOR, _ICE, _LOAD = (0.93, 0.93, 0.91, 1), (0.72, 0.86, 0.97, 1), (0.84, 0.37, 0, 1)
_IN_VIEW = np.array([[3.0, 1.2], [1.5, 3.5]])
"""Metres from a robot that the camera sees: behind and to its right, then ahead and to its left."""
NEEDS_OPENGL = (
    "a video needs OpenGL. On Linux without a screen, install Mesa's (apt install libosmesa6), or "
    "set MUJOCO_GL to egl for a GPU's"
)


@dataclass(frozen=True)
class Video:
    file: str
    fell_at: dict[str, float | None]
    """Seconds, by policy."""

    def __str__(self) -> str:
        falls = (f"{n} fell at {t:.1f} s" for n, t in self.fell_at.items() if t is not None)
        return f"{'; '.join(falls) or 'none fell'}\n{self.file}"


def write_video(
    run: str | Path, out: str | Path | None = None, config: VideoConfig = VideoConfig()
) -> Video:
    """A load lands, a push comes and goes, and the floor turns slippery."""
    config, opened = override(config, {}, "video"), open_quadruped_run(run)
    if out:
        require_replaceable(Path(out), "a video", lambda data: _MARK.encode() in data)
    out = Path(out) if out else opened.output_folder / "video.mp4"
    if out.suffix not in (".mp4", ".webp", ".gif"):
        raise InputError(f"{out} must end in .mp4, .webp or .gif")
    require_writable(out)
    imageio = import_extra("imageio.v3", "view")
    import_extra("imageio_ffmpeg", "view")
    steered = Steered(at_newest(opened), config.world)
    command = opened.world.command or (0.7, 0, 0)
    command = command if config.speed is None else (config.speed, 0, 0)
    every = max(round(_FRAME_SECONDS / steered.dt), 1)
    steps, frames, fell_at = round(config.seconds / steered.dt), [], dict[str, float]()
    scene = steered.start(len(steered.policies), config.seed)
    sights = list(itertools.islice(_walk(steered, scene, command, config), steps))
    ground = _ground_around(steered.surface(scene), sights) if steered.uneven else None
    camera = _Camera(opened.robot, config.height, ground)
    with camera, progress("video", 0, steps) as advance:
        for step, sight in enumerate(sights):
            for name in np.array(steered.policies)[sight.fallen]:
                fell_at.setdefault(str(name), step * steered.dt)
            if step % every == 0:
                panels = [
                    _captioned(camera.shot(sight, row), sight, row, name, fell_at.get(name))
                    for row, name in enumerate(steered.policies)
                ]
                frames.append(np.hstack(panels))
                advance(step, "")
    period = every * steered.dt
    pace: dict[str, Any] = {"fps": 1 / period, "macro_block_size": 2, "plugin": "FFMPEG"}
    pace["output_params"] = ["-metadata", f"comment={_MARK}"]
    if out.suffix != ".mp4":
        pace = {"duration": round(1000 * period), "loop": 0, "quality": 45}
        pace["comment" if out.suffix == ".gif" else "xmp"] = _MARK.encode()
    with staged(out) as scratch:
        scratch.write_bytes(imageio.imwrite("<bytes>", frames, extension=out.suffix, **pace))
    return Video(str(out), {name: fell_at.get(name) for name in steered.policies})


def _ground_around(surface: Surface, sights: list[Sight]) -> Mesh:
    places = np.concatenate([sight.qpos[:, :2] for sight in sights])
    return ground_mesh(surface, places.min(axis=0) - _IN_VIEW[0], places.max(axis=0) + _IN_VIEW[1])


def _walk(
    steered: Steered, scene: Scene, command: tuple[float, ...], config: VideoConfig
) -> Iterator[Sight]:
    count, size = len(steered.policies), mass_ratio(steered.robot.mass, GO2_MASS)
    for step in itertools.count():
        time = step * steered.dt
        friction = config.friction if time >= _SLIP_AT else USUAL_FRICTION
        push = size * config.push * (_PUSH_AT <= time < _SLIP_AT)
        rows = command, [friction], [size * config.payload * (time >= _LOAD_AT)], [0, push], [0]
        alike = (np.tile(np.array(row, np.float32), (count, 1)) for row in rows)
        scene, sight = steered.step(scene, Controls(np.arange(count), *alike))
        yield sight


class _Camera(contextlib.AbstractContextManager):
    def __init__(self, robot: Robot, height: int, ground: Mesh | None) -> None:
        height -= height % 2  # As H.264 needs.
        width, spec = 2 * round(0.6 * height), to_draw(robot, level_floor=ground is None)
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.65] * 3, [0.55] * 3
        if ground:
            _add_ground(spec, ground)
        checker = {"rgb1": [1, 1, 1], "rgb2": [0.88] * 3, "width": 64, "height": 64}
        kind, pattern = mujoco.mjtTexture.mjTEXTURE_2D, mujoco.mjtBuiltin.mjBUILTIN_CHECKER
        spec.add_texture(name="tiles", type=kind, builtin=pattern, **checker)
        tiles = spec.add_material(name="tiles", texuniform=True, texrepeat=[2, 2], specular=0)
        tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = spec.geom("floor").material = "tiles"
        box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": [1, 1, 1], "pos": [0, 0, 1]}
        spec.body("trunk").add_geom(name="load", mass=0, **box)
        spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
        spec.stat.extent = 2
        self._model, self._robot = spec.compile(), robot
        self._data, self._view = mujoco.MjData(self._model), mujoco.MjvCamera()
        self._view.distance, self._view.azimuth = 4.2 * robot.height, 110
        self._view.elevation = -26
        self._uneven = ground is not None
        self._raised: dict[int, float] = {}
        try:
            with warnings.catch_warnings(action="ignore"):  # GLFW's, before it fails.
                self._renderer = mujoco.Renderer(self._model, height, width)
        except Exception as error:  # Each of MuJoCo's backends has its own kinds.
            raise InputError(NEEDS_OPENGL) from error

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def shot(self, sight: Sight, row: int) -> np.ndarray:
        load = self._model.geom("load")
        sides, load.pos = load_box(self._robot, sight.truth["payload"][row, 0])
        load.size, load.rgba = sides / 2, _LOAD if sides.any() else (0, 0, 0, 0)
        slippery = sight.truth["friction"][row, 0] < 0.99 * USUAL_FRICTION
        self._model.geom("floor").rgba = _ICE if slippery else _FLOOR
        self._data.qpos = sight.qpos[row]
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        ground_height = sight.qpos[row, 2] - sight.truth["height"][row, 0] if self._uneven else 0
        # Eased, as the ground's height under the feet jumps with each step.
        self._raised[row] = 0.85 * self._raised.get(row, ground_height) + 0.15 * ground_height
        self._view.lookat = [*sight.qpos[row, :2], self._raised[row] + self._robot.height]
        self._renderer.update_scene(self._data, self._view)
        return self._renderer.render()


def _add_ground(spec: mujoco.MjSpec, ground: Mesh) -> None:
    mesh = spec.add_mesh(name="ground", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    mesh.uservert = ground.vertices.ravel()
    mesh.userface = ground.faces.ravel()
    floor = spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_MESH)
    floor.meshname = "ground"
    floor.contype = floor.conaffinity = 0
    sky = spec.add_texture(name="sky", type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, width=8, height=48)
    sky.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
    sky.rgb1 = sky.rgb2 = _FLOOR[:3]
    # From the side, or the relief would not show.
    kind = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.worldbody.add_light(type=kind, dir=[1, 0.3, -1], diffuse=[0.55] * 3, castshadow=False)
    spec.visual.headlight.ambient = [0.45] * 3
    spec.visual.headlight.diffuse = [0.25] * 3


def _captioned(
    shot: np.ndarray, sight: Sight, row: int, policy: str, fell_at: float | None
) -> np.ndarray:
    image = Image.fromarray(shot)
    pen, unit = ImageDraw.Draw(image), image.height / 16

    def write(line: float, text: str, size: float = 0.85) -> None:
        pen.text((unit / 2, line * unit), text, "#1c1e21", ImageFont.load_default(size * unit))

    def figures(values: dict[str, np.ndarray]) -> str:
        friction, load, push = (values[name][row] for name in ("friction", "payload", "push"))
        return f"friction {friction[0]:.2f}, {load[0]:z.0f} kg, push {np.hypot(*push):.0f} N"

    write(0.3, policy if fell_at is None else f"{policy}: fell at {fell_at:.1f} s", 1.3)
    if fell_at is None:
        write(1.9, f"truth: {figures(sight.truth)}")
    if fell_at is None and policy == "student":
        write(3, f"reads: {figures(sight.estimates)}")
    write(14.7, f"simulated; {abs(sight.qpos[row, 1]):.1f} m off its line")
    pen.line([(0, 0), (0, image.height)], "white", 2 * bool(row))
    return np.asarray(image)
