import re
from pathlib import Path

import mujoco
import numpy as np
import pytest

from envs.config import RobotOverrides
from envs.errors import InputError
from envs.joints import JOINTS
from envs.robots import ROBOTS, load_robot, load_robot_with_notes
from envs.worlds import load_world
from tests.envs import vendor
from tests.envs.rigs import GO2, Rig

FIGURES = {  # Mass, then a leg's torque and speed limits, from the vendor's URDFs.
    "a1": (13.74, [33.5, 33.5, 33.5], [21, 21, 21]),
    "go1": (13.10, [23.7, 23.7, 35.55], [30.1, 30.1, 20.06]),
    "go2": (16.085, [23.7, 23.7, 45.43], [30.1, 30.1, 15.7]),
}
POSE = GO2.home + np.random.default_rng(0).uniform(-0.4, 0.4, 12)


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, name="robot.xml", **overrides):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_robot(tmp_path / name, RobotOverrides(**overrides))

    return write_and_load


def dynamics(mjcf):
    """The mass matrix and the feet, in a pose where no two joints are alike."""
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(mjcf))
    data.qpos[7:] = POSE
    mujoco.mj_forward(model, data)
    matrix = np.zeros((18, 18))
    for row, unit in zip(matrix, np.eye(18), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    feet = [data.geom(f"{leg}_foot").xpos for leg in ("FR", "FL", "RR", "RL")]
    return matrix, np.array(feet), model.jnt_range[1:]


def assert_same_body(robot, mjcf):
    for ours, expected in zip(dynamics(robot.mjcf), dynamics(mjcf), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5)


@pytest.mark.parametrize("name", FIGURES)
def test_a_shipped_robot_has_the_vendors_figures_and_stands_at_its_height(name):
    robot, (mass, torque, speed) = load_robot(name), FIGURES[name]
    assert robot.mass == pytest.approx(mass, abs=0.005)
    np.testing.assert_allclose(robot.max_speed, speed * 4)
    rig = Rig(robot=robot, count=1)
    np.testing.assert_allclose(rig.hold(rig.start(height=5), 1, 10.0).torque[0], torque * 4, 1e-6)
    standing = rig.hold(rig.start(), 300).physics.qpos[0, 2]
    assert standing == pytest.approx(robot.height + 0.01, abs=0.008), "it walks 1 cm lower"


@pytest.mark.parametrize("name", ["a1", "go1", "vendor"])
@pytest.mark.slow
def test_the_engines_agree_on_each_robot_and_stay_finite(name, load):
    robot = load(vendor.mjcf()) if name == "vendor" else load_robot(name)
    c, mjx = (Rig(robot=robot, engine=engine) for engine in ("mujoco", "mjx"))
    targets = robot.home + 0.15 * np.random.default_rng(1).normal(size=(1000, 4, 12))
    start = c.hold(c.start(), 20)
    ours, theirs = (rig.course(start, targets) for rig in (c, mjx))
    np.testing.assert_allclose(ours[9].physics.qpos, theirs[9].physics.qpos, atol=1e-3)
    assert not (ours[-1].readings.diverged.any() or theirs[-1].readings.diverged.any())


def test_the_vendors_mjcf_is_our_go2_by_joint_name(load):
    robot = load(vendor.mjcf())
    assert_same_body(robot, GO2.mjcf.replace('mass="7.277"', 'mass="6.398"'))
    assert (robot.mass, robot.height, robot.foot_radius) == pytest.approx((15.206, 0.27, 0.022))
    np.testing.assert_allclose(robot.home, [0, 0.9, -1.8] * 4)
    np.testing.assert_allclose(robot.max_torque, GO2.max_torque)
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    np.testing.assert_allclose(model.dof_frictionloss[6:], 0.2)
    np.testing.assert_allclose(model.site("imu").pos, [-0.02557, 0, 0.04232])


def test_a_scene_with_a_floor_and_props_gives_the_same_robot(load):
    alone = load(vendor.mjcf(), "go2.xml")
    scene = """<mujoco><include file="go2.xml"/><asset><hfield name="h" file="gone.png"
      size="1 1 1 1"/></asset><worldbody><geom type="plane" size="0 0 1"/>
      <geom type="hfield" hfield="h"/><body pos="1 0 1"><freejoint/><geom size="0.1"/></body>
      </worldbody></mujoco>"""
    assert load(scene).mjcf == alone.mjcf == load("\ufeff" + vendor.mjcf(), "go2.mjcf").mjcf


def test_a_urdf_has_its_fixed_links_merged_and_its_axes_turned_our_way(load):
    robot = load(vendor.urdf(["FL_hip", "RR_calf"]), "go2.urdf", armature=(0.01,))
    head = (
        '<body pos="0.3 0 0"><inertial mass="1" pos="0 0 0" diaginertia=".001 .001 .001"/></body>'
    )
    assert_same_body(robot, GO2.mjcf.replace("<freejoint/>", "<freejoint/>" + head))
    np.testing.assert_allclose(robot.max_speed, GO2.max_speed)
    np.testing.assert_allclose(robot.stance[:, 0], [0.1934, 0.1934, -0.1934, -0.1934], atol=1e-3)
    np.testing.assert_allclose(robot.stance[:, 2], -0.73 * 0.426, atol=1e-3)
    assert (robot.home[2::3] < -1).all() and 0.75 * robot.reach < robot.height < robot.reach


def test_a_massless_frame_on_the_floor_is_not_taken_for_the_trunk(load):
    mount = '<joint name="mount" type="fixed"><origin xyz="0 0 '
    assert mount in vendor.urdf()
    raised = load(vendor.urdf().replace(mount + "0", mount + "0.3"), "raised.urdf")
    assert_same_body(raised, load(vendor.urdf(), "go2.urdf").mjcf)


def test_a_calf_that_is_only_a_cylinder_gets_a_foot_at_its_end(load):
    text = re.sub(r'<geom name="\w\w" class="foot"/><body[^>]*>', "", vendor.mjcf())
    robot = load(text)
    foot = mujoco.MjModel.from_xml_string(robot.mjcf).geom("RL_foot")
    assert (foot.size[0], foot.pos[2]) == pytest.approx((0.012, -0.178))


def mount(link, joint="fixed", limit=""):
    """The vendor's URDF, with a link named `lid` on its trunk."""
    joint = f'<joint name="hinge" type="{joint}"><parent link="trunk"/><child link="lid"/>{limit}'
    return vendor.urdf().replace(
        "</robot>", f'<link name="lid">{link}</link>{joint}</joint></robot>'
    )


def inertial(mass, diagonal, products=0):
    moments = [*diagonal, *[products] * 3]
    names = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
    tensor = " ".join(f'{name}="{value}"' for name, value in zip(names, moments, strict=True))
    return f'<inertial><mass value="{mass}"/><inertia {tensor}/></inertial>'


def with_notes(text, encoding="utf-8"):
    Path("dog.urdf").write_text(text, encoding=encoding)
    robot, notes = load_robot_with_notes("dog.urdf", RobotOverrides())
    return robot, "\n".join(notes)


PAINTS = '<material name="a"><color rgba="1 1 1"/></material><material name="b"/></visual>'
PUBLISHED = {
    "two materials": (vendor.urdf().replace("</visual>", PAINTS), "first material of trunk"),
    "two dynamics": (
        vendor.urdf().replace("<limit", '<dynamics/><dynamics damping="9"/><limit'),
        "first dynamics of FL_hip_joint",
    ),
    "a floating joint": (
        vendor.urdf().replace('"mount" type="fixed"', '"mount" type="floating"'),
        "floating joint mount",
    ),
    "a singular inertia": (mount(inertial(1e-6, [1e-6] * 3, 1e-6)), "gave lid the inertia"),
    "a vanishing inertia": (mount(inertial(4e-15, [2e-27] * 3)), "gave lid the inertia"),
    "a unit inertia": (mount(inertial(1e-6, [1] * 3)), "gave lid the inertia"),
    "no inertia": (mount('<inertial><mass value="1e-6"/></inertial>'), "gave lid the inertia"),
    "a locked joint": (mount("", "revolute", '<limit lower="0" upper="0"/>'), "fixed hinge"),
    "swapped limits": (
        re.sub(r'lower=("\S+") upper=("\S+")', r"lower=\2 upper=\1", vendor.urdf()),
        "swapped the limits",
    ),
    "empty shapes": (
        mount(
            "<inertial/><visual><geometry/></visual>"
            '<collision><geometry><box size="0 0 0"/></geometry></collision>'
        ),
        "",
    ),
    "repeated names": (vendor.urdf().replace("<collision>", '<collision name="c">'), ""),
    "a licence first": ('\n<!-- © -- us -->\n<?xml version="1.0"?>' + vendor.urdf(), ""),
    "gazebo": (vendor.urdf().replace("</robot>", "<gazebo><sensor:imu/></gazebo></robot>"), ""),
}


@pytest.mark.parametrize("form", PUBLISHED)
def test_a_urdf_as_vendors_publish_it_gives_the_clean_files_robot(form, capfd):
    text, repair = PUBLISHED[form]
    clean, _ = with_notes(vendor.urdf())
    robot, notes = with_notes(text)
    assert_same_body(robot, clean.mjcf)
    assert robot.height == clean.height
    assert re.search(f"repaired: .*{repair}", notes)
    assert not any(capfd.readouterr())


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_urdf_that_windows_has_saved(encoding):
    text = '<?xml version="1.0" encoding="utf-8"?><!-- Zürich -->' + vendor.urdf()
    assert with_notes(text, encoding)[0].mjcf == with_notes(vendor.urdf())[0].mjcf


def test_an_inertia_that_breaks_the_triangle_inequality_keeps_its_two_large_moments():
    robot, notes = with_notes(mount(inertial(1, [0.01, 0.1, 0.13])))
    assert_same_body(robot, with_notes(mount(inertial(1, [0.03003, 0.1, 0.13])))[0].mjcf)
    assert "least moment of lid" in notes


def test_a_little_joint_friction_does_not_lower_the_stance():
    rubbing, _ = with_notes(vendor.urdf().replace("<limit", '<dynamics friction="2"/><limit'))
    assert rubbing.height == pytest.approx(with_notes(vendor.urdf())[0].height, abs=0.012)


@pytest.mark.parametrize(("effort", "velocity"), [(1000, 1000), (1e9, 1), (0, 0)])
def test_placeholder_limits_are_named_and_give_way_to_a_go2s_at_this_size(effort, velocity):
    text = vendor.urdf().replace('effort="45.43"', f'effort="{effort}"')
    robot, notes = with_notes(text.replace('velocity="15.7"', f'velocity="{velocity}"'))
    np.testing.assert_allclose(robot.max_torque, [23.7, 23.7, 45.43 * 17.085 / 16.085] * 4, 1e-3)
    np.testing.assert_allclose(robot.max_speed, [30.1, 30.1, 25] * 4)
    assert f"max_torque {effort:g} of FR_calf_joint" in notes
    assert f"max_speed {velocity:g} of FR_calf_joint" in notes
    assert notes.count("is a placeholder") == 2
    given = RobotOverrides(max_torque=(1000,))
    assert set(load_robot("dog.urdf", given).max_torque) == {1000}


def test_a_urdf_whose_limits_were_never_filled_in_stands(capfd):
    blank = '<limit lower="0" upper="0" effort="0" velocity="0"/>'
    robot, notes = with_notes(re.sub("<limit[^>]*>", blank, vendor.urdf()))
    assert robot.height == with_notes(vendor.urdf())[0].height
    assert "unlimited" in notes and "assumed: max_torque 25.2 25.2 48.3, max_speed 25" in notes
    assert not any(capfd.readouterr())


def test_knees_that_are_built_to_face_each_other_do_so():
    text = re.sub('lower="\\S+" upper="\\S+"', "", vendor.urdf())
    for end, offset in (("F", "0.06"), ("R", "-0.06")):
        text = re.sub(
            rf'({end}[LR]_ankle" type="fixed"><origin xyz=")-0.002', rf"\g<1>{offset}", text
        )
    home = with_notes(text)[0].home.reshape(4, 3)
    assert home[0, 2] < -1
    np.testing.assert_allclose(home[2:], -home[:2], atol=1e-3)


def test_links_that_are_only_meshes_get_simple_shapes():
    model = mujoco.MjModel.from_xml_string(with_notes(vendor.urdf())[0].mjcf)
    trunk = model.geom(model.body("trunk").geomadr[0])
    np.testing.assert_allclose(trunk.size, [0.1934, 0.0554, 0.0554], atol=1e-3)
    thigh = model.geom(model.body("RL_thigh").geomadr[0])
    np.testing.assert_allclose([thigh.size[1], thigh.pos[2]], [0.1065, -0.1065], atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("<link", '<xacro:include filename="leg.xacro"/><link', "xacro template; expand it"),
        ('"0.3 0 0"', '\n\n"0,3 0 0"', "bad format in attribute 'xyz'.*line 4"),
        ('value="1"', 'value="-1"', "head has a mass of -1 kg"),
        (r'(?<="FL_hip">)<inertial>.*?</inertial>', "", "the link FL_hip has no mass"),
    ],
)
def test_a_urdf_that_cannot_be_mended_is_refused_with_the_reason(old, new, reason):
    with pytest.raises(InputError, match=reason):
        with_notes(re.sub(old, new, vendor.urdf(), count=1))


def test_position_servos_give_gains_and_what_mjx_would_ignore_is_folded_in_or_named(tmp_path):
    servo = '<position kp="60" kv="1.5" forcerange="-15 15" gear="2"'
    servo += ' armature="0.005" delay="0.01" nsample="2"'
    (tmp_path / "r.xml").write_text(vendor.mjcf().replace("<motor name", f"{servo} name"))
    robot, notes = load_robot_with_notes(tmp_path / "r.xml", RobotOverrides())
    assert (robot.kp, robot.kd, *set(robot.max_torque)) == pytest.approx((240, 6, 30))
    np.testing.assert_allclose(mujoco.MjModel.from_xml_string(robot.mjcf).dof_armature[6:], 0.03)
    assert "actuator delays" in notes[-1]


def test_everything_can_be_overridden(load):
    robot = load(
        vendor.mjcf(),
        feet=("FR_foot", "FL_foot", "RR_foot", "RL_foot"),
        foot_radius=0.03,
        home=(-0.1, 0.7, -1.4),
        height=0.31,
        kp=50,
        kd=1,
        max_torque=(20,),
        max_speed=(1, 2, 3),
    )
    assert (robot.foot_radius, robot.height, robot.kp, robot.kd) == (0.03, 0.31, 50, 1)
    np.testing.assert_allclose(robot.home[:6], [-0.1, 0.7, -1.4, 0.1, 0.7, -1.4])
    assert robot.max_speed.tolist() == [1, 2, 3] * 4 and set(robot.max_torque) == {20}
    assert robot.stance[0, 0] == pytest.approx(0.1934)
    swapped = load(vendor.mjcf(), legs=[f"{leg}_hip_joint" for leg in ("RR", "RL", "FR", "FL")])
    assert swapped.stance[0, 0] < 0
    assert_same_body(load_robot("go2", RobotOverrides(kp=55)), GO2.mjcf)


def test_the_centre_of_mass_shifts_on_a_trunk_whose_own_is_at_its_origin(load):
    centred = '<inertial mass="7" pos="0 0 0" diaginertia="0.1 0.09 0.03"/>'
    robot = load(re.sub(r'<inertial mass="7.277"[^>]*>', centred, GO2.mjcf))
    rig = Rig("com_forward", robot=robot, count=2)
    force = rig.hold(rig.start(com_forward=[0, 0.05]), 300).readings.foot_force
    assert force[1, :2].sum() > force[0, :2].sum() + 5


def test_loads_and_pushes_scale_with_the_robots_mass():
    bounds = load_world("train").for_mass(2 * 16.085).bounds
    assert (bounds["payload"], bounds["push"], bounds["friction"]) == ((0, 24), (0, 100), (0.08, 2))
    assert bounds["com_forward"][1] == pytest.approx(0.13 * 2 ** (1 / 3))
    assert load_world("train").for_mass(GO2.mass).bounds == load_world("train").bounds


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("</mujoco>", "", "not well-formed XML"),
        (r'<joint name="RL_calf[^>]*>', "", r"RL_calf_joint"),
        (
            r'<site name="imu"',
            '<body><joint name="tail"/><geom size="1"/></body><site name="imu"',
            r"13 joints \(.*tail",
        ),
        (r'(name="FL_calf_joint")', r'\1 type="slide"', "FL_calf_joint is not a hinge"),
        ('axis="1 0 0"', 'axis="0 0 1"', "FR_hip_joint.*must turn about the trunk's x axis"),
        (
            r"<actuator>.*</actuator>",
            "",
            "no max_torque for FR_hip_joint; set --overrides.max-torque",
        ),
        (r'<inertial mass="6.398"[^>]*>', "", "base.obj"),
        ("<sensor>", '<equality><joint joint1="FL_hip_joint"/></equality><sensor>', "coupled"),
        (r'(name="FL_calf_joint")', r'\1 ref="1"', "from mirroring its right"),
        (r'(name="FL_thigh" pos=)"[^"]*"', r'\1"0 0.2 0"', "from mirroring its right"),
        (r"-23.7 23.7|-45.43 45.43", "-1 1", "cannot hold up its 15.2 kg"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_the_reason(load, old, new, reason):
    with pytest.raises(InputError, match=rf"robot\.xml does not fit: .*{reason}"):
        load(re.sub(old, new, vendor.mjcf(), flags=re.DOTALL))


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ({"home": (0, 0.8, 1.5)}, "puts FR_calf outside its range"),
        ({"home": (0.3, 0.8, -1.5) * 4}, "not the same on the left as on the right"),
        ({"legs": JOINTS[:4]}, "must name each of FR_hip, FL_hip, RR_hip, RL_hip once"),
        ({"feet": ("toe",) * 4}, "unknown foot below FR_calf 'toe'.*FR_foot"),
        ({"height": 29}, "height is far from its legs' 0.335 m"),
    ],
)
def test_an_override_that_does_not_fit_is_refused(overrides, reason):
    with pytest.raises(InputError, match=reason):
        load_robot(ROBOTS / "go2.xml", RobotOverrides(**overrides))
