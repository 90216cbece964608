"""A URDF as vendors publish it, which ROS reads, to one that MuJoCo's stricter parser reads."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import mujoco

_COMMENT_OR_DECLARATION = re.compile(r"<!--.*?(?:-->|\Z)|<\?xml.*?(?:\?>|\Z)", re.DOTALL)
_ONLY_ONE = {
    "link": ("inertial",),
    "inertial": ("origin", "mass", "inertia"),
    "visual": ("origin", "geometry", "material"),
    "collision": ("origin", "geometry", "material"),
    "joint": ("origin", "axis", "limit", "dynamics"),
}
_MOMENTS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")


@dataclass(frozen=True, eq=False)
class Document:
    root: Element
    lines: dict[Element, int]
    """Where each element starts in the file."""


def read_xml(text: str) -> Document:
    """As leniently as ROS and MuJoCo: any comment, a late declaration, and undeclared prefixes."""
    text = _COMMENT_OR_DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), text)
    builder = ElementTree.TreeBuilder()
    lines: dict[Element, int] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(f"it is not well-formed XML: {error}") from error
    return Document(builder.close(), lines)


def to_spec(document: Document) -> mujoco.MjSpec:
    """MuJoCo's errors name the line of the user's file."""
    text = re.sub("<(?!/)", "\n<", ElementTree.tostring(document.root, "unicode")).lstrip()
    lines = [document.lines.get(element, 0) for element in document.root.iter()]
    try:
        return mujoco.MjSpec.from_string(text)
    except ValueError as error:
        message = re.sub(r"(?<=line )[1-9]\d*", lambda n: str(lines[int(n[0]) - 1]), str(error))
        raise ValueError(message) from error


def mend_urdf(robot: Element) -> list[str]:
    """Edit it in place, and return the repairs."""
    if any(element.tag.startswith("xacro:") for element in robot.iter()):
        raise ValueError("it is a xacro template; expand it first: xacro FILE > robot.urdf")
    for element in list(robot):
        if element.tag not in ("link", "joint", "material", "mujoco"):
            robot.remove(element)  # Such as Gazebo's plugins, and transmissions.
    repairs = _drop_repeats(robot)
    _tidy_links(robot)
    return [*repairs, *_fix_joints_that_are_no_motors(robot), *_mend_ranges(robot)]


def rated_speeds(robot: Element) -> dict[str, float]:
    """By joint."""
    return {
        joint.get("name", ""): _limit(joint, "velocity") or 0.0 for joint in robot.findall("joint")
    }


def _drop_repeats(robot: Element) -> list[str]:
    """ROS reads only the first. Blender's exporter, for one, lists every material of a mesh."""
    owners: dict[str, list[str]] = {}
    for owner in robot:
        for parent in owner.iter():
            for tag in _ONLY_ONE.get(parent.tag, ()):
                for extra in parent.findall(tag)[1:]:
                    parent.remove(extra)
                    owners.setdefault(tag, []).append(owner.get("name", ""))
    return [f"kept only the first {tag} of {some(names)}" for tag, names in owners.items()]


def _tidy_links(robot: Element) -> None:
    """Remove what says nothing, and complete inertials with zeros, which are mended later."""
    for material in robot.iter("material"):
        material.attrib.setdefault("name", "")
        material[:] = [part for part in material if len(part.get("rgba", "").split()) == 4]
    shape_names = set()
    for link in robot.findall("link"):
        for shape in (*link.findall("collision"), *link.findall("visual")):
            if shape.find("geometry/*") is None:
                link.remove(shape)
            elif shape.get("name") in shape_names:
                del shape.attrib["name"]
            elif "name" in shape.attrib:
                shape_names.add(shape.attrib["name"])
        for inertial in link.findall("inertial"):
            if inertial.find("mass") is None:
                link.remove(inertial)
            elif inertial.find("inertia") is None:
                ElementTree.SubElement(inertial, "inertia", dict.fromkeys(_MOMENTS, "0"))


def _fix_joints_that_are_no_motors(robot: Element) -> list[str]:
    repairs = []
    for joint in robot.findall("joint[@type='floating']"):
        joint.set("type", "fixed")
        repairs.append(f"fixed the floating joint {joint.get('name')}, as the trunk is always free")

    moving = [joint for joint in robot.findall("joint") if joint.get("type") != "fixed"]
    locked = [joint for joint in moving if _limit(joint, "lower") == _limit(joint, "upper") == 0]
    # Among just twelve joints, such limits were never filled in.
    if locked and len(moving) - len(locked) == 12:
        for joint in locked:
            joint.set("type", "fixed")
        names = [joint.get("name", "") for joint in locked]
        repairs.append(f"fixed {some(names)}, whose limits allow no motion")
    return repairs


def _mend_ranges(robot: Element) -> list[str]:
    """SolidWorks' exporter writes zeros for the limits that nobody has filled in."""
    blank = []
    backwards = []
    for joint in robot.findall("joint"):
        limit = joint.find("limit")
        lower = _limit(joint, "lower")
        upper = _limit(joint, "upper")
        if limit is None or lower is None or upper is None or joint.get("type") == "fixed":
            continue
        if lower == upper:
            del limit.attrib["lower"], limit.attrib["upper"]
            blank.append(joint.get("name", ""))
        elif lower > upper:
            limit.attrib.update(lower=str(upper), upper=str(lower))
            backwards.append(joint.get("name", ""))
    repairs = [f"left {some(blank)} unlimited, as both limits are equal"] if blank else []
    return repairs + ([f"swapped the limits of {some(backwards)}"] if backwards else [])


def _limit(joint: Element, name: str) -> float | None:
    limit = joint.find(f"limit[@{name}]")
    try:
        return None if limit is None else float(limit.attrib[name])
    except ValueError:
        raise ValueError(f"the {name} limit of {joint.get('name')} is not a number") from None


def some(names: list[str]) -> str:
    """A list that is short enough for a note."""
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return ", ".join(names[:4]) + more
