"""The training flags' defaults: a recipe or `--init-from`'s run, a preset, then `--config`."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from envs.config import RobotOverrides
from envs.errors import InputError
from envs.settings import override, read_toml, task_table, to_dict
from rma.cli.flags import peek, with_config_file
from rma.cli.process import prepare_for_engines
from rma.config import Preset, StudentConfig, TeacherConfig
from rma.recipes import recipe, recipe_values


def teacher_settings(flags: Sequence[str]) -> TeacherConfig:
    stored_in = _folder_of_config(flags, beside="run.toml")
    if stored_in is None:
        return with_config_file(_inherited_teacher(flags, peek(flags, "--out")), flags)
    settings = with_config_file(TeacherConfig(), flags)
    copy = stored_in / "world.toml"
    if copy.is_file() and settings.world.endswith(".toml"):
        return replace(settings, world=str(copy))  # The original may have been edited.
    return settings


def student_settings(flags: Sequence[str], run: str | None = None) -> StudentConfig:
    """Without the `run`, they are those of the walk."""
    if _folder_of_config(flags, beside="student.toml"):
        return with_config_file(StudentConfig(), flags)
    usual = StudentConfig()
    if run:
        _prepare_process(flags, prefix="")
        from rma.train.inherit import student_recipe

        with contextlib.suppress(InputError):  # Training opens the same run and says why.
            usual = student_recipe(run)
    return with_config_file(_inherited_student(flags, usual), flags)


def run_settings(preset: Preset, flags: Sequence[str], out: str) -> Preset:
    """What a preset changes, such as the sizes of `smoke`, counts as told."""
    teacher = _inherited_teacher(flags, out, "teacher.")
    student = _inherited_student(flags, recipe(teacher.task.name).student, "student.")
    inherited = replace(preset, teacher=teacher, student=student)
    changes = _changes(to_dict(preset), to_dict(Preset()))
    return with_config_file(override(inherited, changes, "preset"), flags)


def _inherited_teacher(flags: Sequence[str], out: str | None, prefix: str = "") -> TeacherConfig:
    source = _given(flags, f"{prefix}init_from")
    task = peek(flags, "--task") or _given(flags, f"{prefix}task.name") or ""
    suited = recipe_values(task).get("teacher", {})
    if source is None:
        return override(TeacherConfig(), suited, "recipe")
    _prepare_process(flags, prefix)
    from rma.train.inherit import teacher_defaults

    files = [_given(flags, prefix + name) for name in ("method", "task.name")]
    offered = [file for file in (*files, peek(flags, "--task")) if file]
    try:
        settings = teacher_defaults(source, Path(out) if out else None, offered)
    except InputError:  # Training opens the same run and says why. The flags can still be checked.
        return TeacherConfig()
    if task != settings.task.name:  # Its networks must still fit the source's weights.
        taken = {key: suited[key] for key in ("task", "world", "ppo", "steps") if key in suited}
        settings = override(settings, taken, "recipe")
    if _given(flags, f"{prefix}robot") not in (None, settings.robot):
        return replace(settings, overrides=RobotOverrides())  # They describe the other robot.
    return settings


def _inherited_student(
    flags: Sequence[str], usual: StudentConfig, prefix: str = ""
) -> StudentConfig:
    source = _given(flags, f"{prefix}init_from")
    if source is None:
        return usual
    _prepare_process(flags, prefix)
    from rma.train.inherit import student_config_from

    return student_config_from(source)


def _prepare_process(flags: Sequence[str], prefix: str) -> None:
    """Reading a run imports JAX, which is too late for this. No engine is ever inherited."""
    phases = ("teacher.", "student.", "cotrain.", "eval.") if prefix else ("",)
    for_all = _given(flags, "engine")
    prepare_for_engines({for_all or _given(flags, f"{phase}engine") or "auto" for phase in phases})


def _given(flags: Sequence[str], key: str) -> str | None:
    """The text that a flag gives for this dotted setting, or else the `--config` file."""
    flag = peek(flags, "--" + key.replace("_", "-"))
    if flag is not None:
        return None if flag == "None" else flag
    file = peek(flags, "--config")
    value: Any = read_toml(Path(file)) if file else None
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
        if part == "task":
            value = task_table(value)
    return value if isinstance(value, str) else None


def _folder_of_config(flags: Sequence[str], beside: str) -> Path | None:
    """If `--config` is a phase's stored file. That holds every setting, and so inherits none."""
    file = Path(peek(flags, "--config") or "")
    return file.parent if file.name == "config.toml" and (file.parent / beside).is_file() else None


def _changes(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changes(value, defaults.get(key, {})) if isinstance(value, dict) else value
        for key, value in values.items()
        if value != defaults.get(key)
    }
