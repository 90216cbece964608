"""Our Go2's figures, written out the ways that vendors publish their robots."""

import re
from xml.etree import ElementTree

import numpy as np

from envs.robots import ROBOTS

VENDOR_ORDER = ("FL", "FR", "RL", "RR")
PARTS = ("hip", "thigh", "calf")
_OURS = ElementTree.parse(ROBOTS / "go2.xml")


def _link(name):
    body = _OURS.find(f".//body[@name='{name}']")
    return body.get("pos"), body.find("inertial").attrib, body.find("joint")


def _inertial(name):
    return "<inertial " + " ".join(f'{k}="{v}"' for k, v in _link(name)[1].items()) + "/>"


def _mjcf_leg(leg):
    shapes = {
        "hip": '<geom class="collision" type="cylinder" size="0.046 0.02" quat="1 1 0 0"/>',
        "thigh": '<geom class="collision" type="box" size="0.017 0.012 0.1" pos="0 0 -0.1"/>',
        "calf": '<geom class="collision" type="cylinder" size="0.012 0.09" pos="0 0 -0.1"/>'
        f'<geom name="{leg}" class="foot"/><body name="{leg}_foot" pos="0 0 -0.213"/>',
    }
    text = ""
    for part in PARTS:
        name = f"{leg}_{part}"
        pos, _, joint = _link(name)
        text += (
            f'\n<body name="{name}" pos="{pos}">{_inertial(name)}'
            f'<joint name="{name}_joint" class="{part}" range="{joint.get("range")}"/>'
            f'<geom class="visual" mesh="{part}"/>{shapes[part]}'
        )
    return text + "</body>" * 3


def mjcf():
    """Default classes, torque motors in another order than the joints, and absent meshes."""
    motors = "\n".join(
        f'<motor name="{leg}_{part}" class="{part}" joint="{leg}_{part}_joint"/>'
        for leg in ("FR", "FL", "RR", "RL")
        for part in PARTS
    )
    trunk = re.sub(r'mass="[\d.]+"', 'mass="6.398"', _inertial("trunk"))
    return f"""<mujoco model="go2">
<compiler angle="radian" meshdir="assets" autolimits="true"/>
<option cone="elliptic" impratio="100"/>
<default><default class="go2">
  <geom friction="0.4" margin="0.001" condim="1"/>
  <joint axis="0 1 0" damping="0.1" armature="0.01" frictionloss="0.2"/>
  <motor ctrlrange="-23.7 23.7"/>
  <default class="hip"><joint axis="1 0 0"/></default>
  <default class="thigh"/>
  <default class="calf"><motor ctrlrange="-45.43 45.43"/></default>
  <default class="visual"><geom type="mesh" contype="0" conaffinity="0" group="2"/></default>
  <default class="collision"><geom group="3"/><default class="foot">
    <geom size="0.022" pos="-0.002 0 -0.213" priority="1" condim="6" friction="0.4 0.02 0.01"/>
  </default></default>
</default></default>
<asset>
  <mesh file="base.obj"/><mesh file="hip.obj"/><mesh file="thigh.obj"/><mesh file="calf.obj"/>
  <texture name="paint" type="2d" file="paint.png"/><material name="paint" texture="paint"/>
</asset>
<worldbody><body name="base_link" pos="0 0 0.445" childclass="go2">
{trunk}<freejoint/><site name="imu" pos="-0.02557 0 0.04232"/>
<geom class="visual" mesh="base" material="paint"/>
<geom class="collision" type="box" size="0.1881 0.04675 0.057"/>
{"".join(map(_mjcf_leg, VENDOR_ORDER))}
</body></worldbody>
<actuator>{motors}</actuator>
<sensor><gyro site="imu"/><jointpos joint="FR_hip_joint"/></sensor>
<keyframe><key name="home" qpos="0 0 0.27 1 0 0 0 {"0 0.9 -1.8 " * 4}"/></keyframe>
</mujoco>"""


def _urdf_link(name, mass, pos, inertia, extra=""):
    moments = " ".join(
        f'i{axes}="{value}"'
        for axes, value in zip(("xx", "yy", "zz", "xy", "xz", "yz"), inertia.split(), strict=True)
    )
    return (
        f'<link name="{name}"><inertial><origin xyz="{pos}"/><mass value="{mass}"/>'
        f"<inertia {moments}/></inertial><visual><geometry>"
        f'<mesh filename="package://go2/dae/{name}.dae"/></geometry></visual>{extra}</link>\n'
    )


def _urdf_joint(name, parent, child, pos, inner=""):
    return (
        f'<joint name="{name}" type="{"revolute" if inner else "fixed"}"><origin xyz="{pos}"/>'
        f'<parent link="{parent}"/><child link="{child}"/>{inner}</joint>\n'
    )


def urdf(flipped=()):
    """A massless base, a fixed head and feet, and `flipped` joints that turn backwards."""
    ball = '<collision><geometry><sphere radius="0.022"/></geometry></collision>'
    text = '<robot name="go2"><link name="base"/>' + _urdf_joint("mount", "base", "trunk", "0 0 0")
    text += _urdf_link("trunk", *_link("trunk")[1].values())
    text += _urdf_link("head", 1, "0 0 0", "0.001 0.001 0.001 0 0 0")
    text += _urdf_joint("neck", "trunk", "head", "0.3 0 0")
    for leg in VENDOR_ORDER:
        parent = "trunk"
        for part, speed in zip(PARTS, (30.1, 30.1, 15.7), strict=True):
            name = f"{leg}_{part}"
            pos, inertial, joint = _link(name)
            sign = -1 if name in flipped else 1
            axis = " ".join(str(sign * int(x)) for x in joint.get("axis").split())
            low, high = np.sort(sign * np.array(joint.get("range").split(), float))
            effort = joint.get("actuatorfrcrange").split()[1]
            limit = f'<limit lower="{low}" upper="{high}" effort="{effort}" velocity="{speed}"/>'
            text += _urdf_link(name, *inertial.values())
            text += _urdf_joint(f"{name}_joint", parent, name, pos, f'<axis xyz="{axis}"/>{limit}')
            parent = name
        text += f'<link name="{leg}_foot">{ball}</link>'
        text += _urdf_joint(f"{leg}_ankle", parent, f"{leg}_foot", "-0.002 0 -0.213")
    return text + "</robot>"
