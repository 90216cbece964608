"""Rendering a model off screen, writing on its images, and storing them as a video."""

import contextlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from envs.errors import InputError, import_extra
from rma.files import require_replaceable, staged
from rma.runs.guards import require_writable

FRAME_SECONDS = 0.04
NEEDS_OPENGL = (
    "a video needs OpenGL. On Linux without a screen, install Mesa's (apt install libosmesa6), or "
    "set MUJOCO_GL to egl for a GPU's"
)
_MARK = "made by rma video"


def video_file(out: str | Path | None, folder: Path) -> Path:
    """Checked before any work, as are the libraries that will write it."""
    if out:
        require_replaceable(Path(out), "a video", lambda data: _MARK.encode() in data)
    out = Path(out) if out else folder / "video.mp4"
    if out.suffix not in (".mp4", ".webp", ".gif"):
        raise InputError(f"{out} must end in .mp4, .webp or .gif")
    require_writable(out)
    import_extra("imageio.v3", "view")
    import_extra("imageio_ffmpeg", "view")
    return out


def write_frames(out: Path, frames: Sequence[np.ndarray], period: float) -> None:
    imageio = import_extra("imageio.v3", "view")
    pace: dict[str, Any] = {"fps": 1 / period, "macro_block_size": 2, "plugin": "FFMPEG"}
    pace["output_params"] = ["-metadata", f"comment={_MARK}"]
    if out.suffix != ".mp4":
        pace = {"duration": round(1000 * period), "loop": 0, "quality": 45}
        pace["comment" if out.suffix == ".gif" else "xmp"] = _MARK.encode()
    with staged(out) as scratch:
        scratch.write_bytes(imageio.imwrite("<bytes>", frames, extension=out.suffix, **pace))


class Studio(contextlib.AbstractContextManager):
    """One panel of a video. Set `data` and `view`, and then take a `shot`."""

    def __init__(self, spec: mujoco.MjSpec, height: int) -> None:
        height -= height % 2  # As H.264 needs.
        width = 2 * round(0.6 * height)
        spec.visual.global_.offwidth = width
        spec.visual.global_.offheight = height
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.view = mujoco.MjvCamera()
        try:
            with warnings.catch_warnings(action="ignore"):  # GLFW's, before it fails.
                self._renderer = mujoco.Renderer(self.model, height, width)
        except Exception as error:  # Each of MuJoCo's backends has its own kinds.
            raise InputError(NEEDS_OPENGL) from error

    def __exit__(self, *_: object) -> None:
        self._renderer.close()

    def shot(self) -> np.ndarray:
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        self._renderer.update_scene(self.data, self.view)
        return self._renderer.render()


def add_sky(spec: mujoco.MjSpec, colour: Sequence[float]) -> None:
    """With a light from the side, without which a relief would not show."""
    sky = spec.add_texture(name="sky", type=mujoco.mjtTexture.mjTEXTURE_SKYBOX, width=8, height=48)
    sky.builtin = mujoco.mjtBuiltin.mjBUILTIN_FLAT
    sky.rgb1 = sky.rgb2 = colour
    kind = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
    spec.worldbody.add_light(type=kind, dir=[1, 0.3, -1], diffuse=[0.55] * 3, castshadow=False)
    spec.visual.headlight.ambient = [0.45] * 3
    spec.visual.headlight.diffuse = [0.25] * 3


def add_tiles(spec: mujoco.MjSpec, geom: str, per_metre: float) -> None:
    checker = {"rgb1": [1, 1, 1], "rgb2": [0.88] * 3, "width": 64, "height": 64}
    kind = mujoco.mjtTexture.mjTEXTURE_2D
    spec.add_texture(
        name="tiles", type=kind, builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER, **checker
    )
    tiles = spec.add_material(name="tiles", texuniform=True, texrepeat=[per_metre] * 2, specular=0)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    spec.geom(geom).material = "tiles"


def captioned(shot: np.ndarray, title: str, lines: Sequence[str], footer: str) -> np.ndarray:
    image = Image.fromarray(shot)
    pen = ImageDraw.Draw(image)
    unit = image.height / 16

    def write(line: float, text: str, size: float = 0.85) -> None:
        pen.text((unit / 2, line * unit), text, "#1c1e21", ImageFont.load_default(size * unit))

    write(0.3, title, size=1.3)
    for number, text in enumerate(lines):
        write(1.9 + 1.1 * number, text)
    write(14.7, footer)
    return np.array(image)


def side_by_side(panels: Sequence[np.ndarray]) -> np.ndarray:
    frame = np.hstack(panels)
    width = panels[0].shape[1]
    frame[:, width::width] = 255
    return frame
