"""What a column's name says it holds. Every word must be known, so `FR_hip_temp` is nothing."""

import re
from typing import NamedTuple

_SYNONYMS = {
    "time": "time t timestamp timestamps stamp times ts elapsed epoch unix clock",
    "count": "step steps frame index sample",
    "pos": "q pos position positions angle angles jpos qpos",
    "vel": "dq qd qdot vel velocity velocities speed jvel qvel rate",
    "torque": "tau torque torques effort efforts trq",
    "target": "des desired target targets cmd command commands commanded ref setpoint applied",
    "ff": "ff feedforward",
    "kp": "kp",
    "kd": "kd",
    "gyro": "gyro gyr gyroscope omega",
    "angular": "ang angular",
    "accel": "acc accel accelerometer acceleration",
    "quat": "quat quaternion orientation ori",
    "rpy": "rpy euler",
    "mocap": "mocap vicon optitrack",
    "odometry": "odom odometry",
    "true": "true truth gt",
    "foot": "foot feet",
    "force": "force forces",
    "friction": "friction",
    "payload": "payload",
    "push": "push",
    "front": "front fore",
    "rear": "rear back hind",
    "left": "left",
    "right": "right",
    "hip": "hip haa hx abd abad abduction",
    "thigh": "thigh hfe hy",
    "calf": "calf knee kfe kn shank",
}
_WORDS = {word: meaning for meaning, words in _SYNONYMS.items() for word in words.split()}
_FILLER = {
    *("joint", "joints", "j", "dof", "motor", "leg", "state", "states", "low", "est", "measured"),
    *("meas", "actual", "imu", "base", "body", "lin", "linear", "data", "field", "header", "robot"),
}
_SHORTHAND = {
    **dict.fromkeys(("fr", "rf"), "front right"),
    **dict.fromkeys(("fl", "lf"), "front left"),
    **dict.fromkeys(("rr", "br", "hr", "rh", "rb"), "rear right"),
    **dict.fromkeys(("rl", "bl", "hl", "lh", "lb"), "rear left"),
    **{f"q{axis}": f"quat {axis}" for axis in "wxyz"},
    **{
        f"{letter}{axis}": f"{word} {axis}"
        for letter, word in (("v", "vel"), ("a", "acc"), ("w", "gyro"))
        for axis in "xyz"
    },
    "vyaw": "vel yaw",
    "qdes": "q des",
    "dqdes": "dq des",
    "timestep": "step",
}
_AXES = {"w": "w", "x": "x", "y": "y", "z": "z", "roll": "x", "pitch": "y", "yaw": "z"}
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), "ns"),
    **dict.fromkeys(("deg", "degree", "degrees", "dps", "°"), "deg"),
    **dict.fromkeys(("rad", "radians", "m", "nm", "n", "kg", "mps"), "si"),
    "mm": "mm",
    "g": "g",
}
_OF_JOINTS = {
    "": "joint_pos",
    "pos": "joint_pos",
    "vel": "joint_vel",
    "torque": "torque",
    "target": "applied_target",
    "pos target": "applied_target",
    "target vel": "target_vel",
    "ff": "feedforward",
    "ff torque": "feedforward",
    "target torque": "feedforward",
    "kp": "kp",
    "kd": "kd",
    "kp target": "kp",
    "kd target": "kd",
}
_OF_TRUNK = {
    "gyro": "gyro",
    "angular vel": "gyro",
    "accel": "accel",
    "quat": "quat",
    "pos": "quat",  # As in q_w. Positions x, y and z without a w are left alone.
    "rpy": "rpy",
    "pos rpy": "rpy",
    "target": "command",
    "target vel": "command",
    "rpy target": "command",
    "rpy target vel": "command",
    "gyro target": "command",
    "angular target vel": "command",
    "mocap": "mocap_pos",
    "mocap pos": "mocap_pos",
    "mocap quat": "mocap_quat",
    "odometry quat": "odometry_quat",
    "odometry vel": "odometry_vel",
    "true vel": "velocity",
    "push": "push",
    "push true": "push",
}
_SCALARS = {"time": "time", "count": "count", "count time": "count", "kp": "kp", "kd": "kd"} | {
    key: name for name in ("friction", "payload") for key in (name, f"{name} true")
}
_LEGS = {"front right": "FR", "front left": "FL", "rear right": "RR", "left rear": "RL"}
_PARTS = {"hip", "thigh", "calf"}
_SIDES = {"front", "rear", "left", "right"}


class Meaning(NamedTuple):
    signal: str
    entry: str | int | None
    """A joint, leg or axis by name, a number whose order the name does not tell, or nothing."""
    unit: str | None


def meaning(name: str, context: str = "") -> Meaning | None:
    """`context` is the name of its stream. `joint_targets.csv` makes positions targets."""
    name, unit = _without_unit(name)
    scope, _, own = name.rpartition("/")
    tokens = [t for t in _tokens(scope) if t in _WORDS or t.isdecimal()] + _tokens(own)
    units = [_UNITS[token] for token in tokens if token in _UNITS]
    numbers = [int(token) for token in tokens if token.isdecimal()]
    axes = [token for token in tokens if token in _AXES]
    rest = [t for t in tokens if not (t in _UNITS or t in _AXES or t in _FILLER or t.isdecimal())]
    if not set(rest) <= _WORDS.keys() or len(numbers) + len(axes) > 1:
        return None
    words = {_WORDS[token] for token in rest}
    unit = unit or next(iter(units), None)
    if not (words or axes or numbers):
        return Meaning("time", None, unit) if unit in ("s", "ms", "us", "ns") else None
    if "time" not in words:
        hints = {_WORDS.get(token) for token in _tokens(context)}
        words |= {word for word in ("target", "mocap") if word in hints}
    found = _place(words, axes[0] if axes else numbers[0] if numbers else None, set(tokens))
    return Meaning(*found, unit) if found else None


def is_time(name: str) -> bool:
    found = meaning(name)
    return found is not None and found.signal in ("time", "count")


def _place(
    words: set[str], entry: str | int | None, tokens: set[str]
) -> tuple[str, str | int | None] | None:
    leg = _LEGS.get(_key(words & _SIDES))
    parts = words & _PARTS
    key = _key(words - _SIDES - _PARTS)
    if key in ("foot", "foot force") and not isinstance(entry, str):
        return "foot_force", leg or entry
    if leg or parts:
        part = next(iter(parts), ("hip", "thigh", "calf")[entry] if entry in (0, 1, 2) else None)
        whole = leg and part and len(parts) + (entry is not None) == 1
        return (_OF_JOINTS[key], f"{leg}_{part}") if whole and key in _OF_JOINTS else None
    if isinstance(entry, str):
        key = _key(words | {"rpy"}) if entry in ("roll", "pitch", "yaw") else key
        plain_position = key == "pos" and "q" not in tokens
        return (_OF_TRUNK[key], _AXES[entry]) if key in _OF_TRUNK and not plain_position else None
    if entry is None:
        return (_SCALARS[key], None) if key in _SCALARS else None
    of_joints = tokens & {"joint", "joints", "j", "dof", "motor"}
    if key == "target" and not of_joints and tokens & {"cmd", "command", "commands"}:
        return "command", entry
    if key in _OF_JOINTS and (key or of_joints) and not tokens & {"base", "body", "lin", "linear"}:
        return _OF_JOINTS[key], entry
    return (_OF_TRUNK[key], entry) if key in _OF_TRUNK and key != "pos" else None


def _key(words: set[str]) -> str:
    return " ".join(sorted(words))


def _without_unit(name: str) -> tuple[str, str | None]:
    """A unit in brackets, as in `FR_hip (deg/s)`."""
    found = re.search(r"[(\[]\s*([^\d\s()\[\]][^()\[\]]*)[)\]]\s*$", name)
    if found:
        first_word = next(iter(_tokens(found[1].lower())), "")
        if first_word in _UNITS:
            return name[: found.start()], _UNITS[first_word]
    return name, None


def _tokens(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    # Letter case splits `frontLeft`, but not a word that is known as it stands, such as `Kp`.
    plain, split = (re.findall(r"[a-zµ°]+|\d+", text.lower()) for text in (name, spaced))
    known = _WORDS.keys() | _SHORTHAND.keys() | _FILLER | _UNITS.keys() | _AXES.keys()
    tokens = plain if all(token in known or token.isdecimal() for token in plain) else split
    return [word for token in tokens for word in _SHORTHAND.get(token, token).split()]
