<!--
  An SO-101 arm on a table, with a box. Link lengths, masses, joint limits and the STS3215 servo's
  damping, armature, friction and torque are figures from its makers' model (TheRobotStudio/SO-ARM100
  at 07be617d, Apache-2.0). Its links are put in one plane, and their inertias are kept diagonal.
  The parallel gripper is our own, in place of its hinged jaw.
-->
<mujoco model="so101">
  <compiler angle="radian"/>
  <!-- At this impratio a held box creeps by under 1 mm/s. At 50 it creeps less, but MJX's short
       line search then fails near the edge of the cone, and the box rattles. -->
  <option cone="elliptic" impratio="10" iterations="50" tolerance="1e-6">
    <flag warmstart="disable"/>
  </option>

  <custom>
    <numeric name="max_contact_points" data="8"/>
  </custom>

  <default>
    <joint axis="0 1 0" damping="0.6" armature="0.028" frictionloss="0.052" actuatorfrcrange="-2.94 2.94"/>
    <geom contype="0" conaffinity="0" material="print"/>
    <default class="servo">
      <geom type="box" material="dark"/>
    </default>
    <default class="finger">
      <joint type="slide" range="0.005 0.05" damping="10" armature="0.3" frictionloss="0" actuatorfrcrange="-20 20"/>
    </default>
    <default class="pad">
      <geom type="sphere" size="0.006" material="dark" contype="1" friction="0.5"/>
    </default>
  </default>

  <asset>
    <material name="print" rgba="0.95 0.78 0.2 1" specular="0.2"/>
    <material name="dark" rgba="0.13 0.14 0.16 1" specular="0.2"/>
  </asset>

  <worldbody>
    <geom name="table" type="plane" size="0 0 1" material="" rgba="0.93 0.93 0.91 1" conaffinity="3" friction="0.5"/>
    <geom type="box" size="0.04 0.035 0.03" pos="0.02 0 0.03"/>

    <body name="shoulder" pos="0.0388 0 0.0624">
      <inertial mass="0.1" pos="0.0308 0 0.0253" diaginertia="8.4e-5 8.1e-5 2.4e-5"/>
      <joint name="shoulder_pan" axis="0 0 -1" range="-1.92 1.92"/>
      <geom type="box" size="0.025 0.022 0.018" pos="0.018 0 0.018"/>
      <geom class="servo" size="0.012 0.018 0.023" pos="0.0304 0 0.044"/>

      <body name="upper_arm" pos="0.0304 0 0.0542">
        <inertial mass="0.103" pos="0.0084 0 0.0898" diaginertia="1.47e-4 1.42e-4 4.1e-5"/>
        <joint name="shoulder_lift" range="-1.745 1.745"/>
        <geom type="capsule" size="0.014" fromto="0 0 0 0.005 0 0.11"/>
        <geom class="servo" size="0.023 0.018 0.012" pos="0.016 0 0.1126"/>

        <body name="lower_arm" pos="0.028 0 0.1126">
          <inertial mass="0.104" pos="0.0981 0 0.0032" diaginertia="2.9e-5 1.45e-4 1.6e-4"/>
          <joint name="elbow_flex" range="-1.69 1.69"/>
          <geom type="capsule" size="0.013" fromto="0 0 0 0.11 0 0.004"/>
          <geom class="servo" size="0.023 0.018 0.012" pos="0.123 0 0.0052"/>

          <body name="wrist" pos="0.1349 0 0.0052">
            <inertial mass="0.079" pos="0.0386 0 0" diaginertia="2.5e-5 2.1e-5 3.7e-5"/>
            <joint name="wrist_flex" range="-1.658 1.658"/>
            <geom type="capsule" size="0.014" fromto="0 0 0 0.03 0 0"/>
            <geom class="servo" size="0.016 0.018 0.013" pos="0.043 0 0"/>

            <body name="gripper" pos="0.0611 0 0">
              <inertial mass="0.087" pos="0.0252 0 0" diaginertia="3.5e-5 2.8e-5 4.3e-5"/>
              <joint name="wrist_roll" axis="1 0 0" range="-2.744 2.841"/>
              <geom type="box" size="0.008 0.064 0.01" pos="0.034 0 0"/>
              <geom name="palm" class="pad" size="0.02" pos="0.022 0 0"/>
              <site name="tool" pos="0.0981 0 0" group="4"/>

              <!-- A finger's joint is the distance from the tool to its pads. With the gripper at
                   45 degrees, a finger's two pads lie level, and resist the box's turning. -->
              <body name="left_finger" pos="0.0981 0.006 0">
                <inertial mass="0.012" pos="-0.02 0 0" diaginertia="2e-6 6e-6 6e-6"/>
                <joint name="left_finger" class="finger" axis="0 1 0"/>
                <geom type="box" size="0.036 0.003 0.012" pos="-0.024 0.004 0"/>
                <geom name="left_far" class="pad" pos="0.0085 0 0.0085"/>
                <geom name="left_near" class="pad" pos="-0.0085 0 -0.0085"/>
              </body>
              <body name="right_finger" pos="0.0981 -0.006 0">
                <inertial mass="0.012" pos="-0.02 0 0" diaginertia="2e-6 6e-6 6e-6"/>
                <joint name="right_finger" class="finger" axis="0 -1 0"/>
                <geom type="box" size="0.036 0.003 0.012" pos="-0.024 -0.004 0"/>
                <geom name="right_far" class="pad" pos="0.0085 0 0.0085"/>
                <geom name="right_near" class="pad" pos="-0.0085 0 -0.0085"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>

    <!-- Each episode sets its size, mass and friction. It is compiled at its largest and off its
         centre, or MuJoCo would rule out contacts and terms that another box needs. -->
    <body name="box" pos="0.3 0 0.04">
      <freejoint name="box"/>
      <inertial mass="0.125" pos="0.001 0.001 0" diaginertia="5e-5 5e-5 5e-5"/>
      <geom name="box" type="box" size="0.04 0.04 0.04" material="" rgba="0.84 0.37 0 1" contype="2" conaffinity="1" priority="1"/>
    </body>
  </worldbody>

  <!-- A rack and pinion moves both fingers alike. -->
  <equality>
    <joint joint1="left_finger" joint2="right_finger" solimp="0.99 0.99 0.001"/>
  </equality>
</mujoco>
