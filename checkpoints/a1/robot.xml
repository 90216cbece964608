<!--
  Unitree A1. Masses, inertias, origins and limits are figures from the vendor's URDF
  (unitreerobotics/unitree_ros at d6f13aad, BSD-3-Clause), with fixed links merged into their
  parents. Gains, armature, damping and friction are the Go2's.
-->
<mujoco model="a1">
  <compiler angle="radian"/>

  <custom>
    <numeric name="kp" data="35"/>
    <numeric name="kd" data="0.5"/>
    <numeric name="max_speed" data="21 21 21"/>
  </custom>

  <default>
    <joint armature="0.01" damping="0.1" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" material="shell"/>
    <default class="dark">
      <geom material="dark"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.02" pos="0 0 -0.2" material="dark" contype="1"/>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.2 0.21 0.23 1" specular="0.4" shininess="0.5"/>
    <material name="dark" rgba="0.09 0.1 0.11 1" specular="0.2"/>
    <material name="lamp" rgba="0.2 0.75 1 1" emission="0.8"/>
  </asset>

  <worldbody>
    <body name="trunk">
      <freejoint/>
      <inertial mass="6" pos="0 0.0041 -0.0005" fullinertia="0.0158533 0.0377999 0.0456542 -3.66e-05 -6.11e-05 -2.75e-05"/>
      <site name="imu" pos="0 0 0" group="4"/>
      <geom type="box" size="0.1335 0.085 0.05"/>
      <geom type="capsule" size="0.05" fromto="-0.2 0 0.004 0.22 0 0.004"/>
      <geom class="dark" type="box" size="0.1 0.05 0.005" pos="0 0 0.053"/>
      <geom type="box" size="0.004 0.025 0.008" pos="0.267 0 0.012" material="lamp"/>

      <body name="FR_hip" pos="0.1805 -0.047 0">
        <inertial mass="0.696" pos="-0.003311 -0.000635 3.1e-05" fullinertia="0.000469246 0.00080749 0.000552929 9.409e-06 -3.42e-07 4.66e-07"/>
        <joint name="FR_hip" axis="1 0 0" range="-0.802851 0.802851" actuatorfrcrange="-33.5 33.5"/>
        <geom type="cylinder" size="0.044" fromto="0 0.015 0 0 -0.06 0"/>
        <body name="FR_thigh" pos="0 -0.0838 0">
          <inertial mass="1.013" pos="-0.003237 0.022327 -0.027326" fullinertia="0.00552906 0.00513934 0.00136779 -4.825e-06 0.000343869 -2.2448e-05"/>
          <joint name="FR_thigh" axis="0 1 0" range="-1.0472 4.18879" actuatorfrcrange="-33.5 33.5"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.116" pos="0 0 -0.092"/>
          <body name="FR_calf" pos="0 0 -0.2">
            <inertial mass="0.226" pos="0.004727 0 -0.131975" fullinertia="0.00338557 0.00340344 4.3851e-05 0 -0.000167427 0"/>
            <joint name="FR_calf" axis="0 1 0" range="-2.69653 -0.916298" actuatorfrcrange="-33.5 33.5"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.2"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="FL_hip" pos="0.1805 0.047 0">
        <inertial mass="0.696" pos="-0.003311 0.000635 3.1e-05" fullinertia="0.000469246 0.00080749 0.000552929 -9.409e-06 -3.42e-07 -4.66e-07"/>
        <joint name="FL_hip" axis="1 0 0" range="-0.802851 0.802851" actuatorfrcrange="-33.5 33.5"/>
        <geom type="cylinder" size="0.044" fromto="0 -0.015 0 0 0.06 0"/>
        <body name="FL_thigh" pos="0 0.0838 0">
          <inertial mass="1.013" pos="-0.003237 -0.022327 -0.027326" fullinertia="0.00552906 0.00513934 0.00136779 4.825e-06 0.000343869 2.2448e-05"/>
          <joint name="FL_thigh" axis="0 1 0" range="-1.0472 4.18879" actuatorfrcrange="-33.5 33.5"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.116" pos="0 0 -0.092"/>
          <body name="FL_calf" pos="0 0 -0.2">
            <inertial mass="0.226" pos="0.004727 0 -0.131975" fullinertia="0.00338557 0.00340344 4.3851e-05 0 -0.000167427 0"/>
            <joint name="FL_calf" axis="0 1 0" range="-2.69653 -0.916298" actuatorfrcrange="-33.5 33.5"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.2"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1805 -0.047 0">
        <inertial mass="0.696" pos="0.003311 -0.000635 3.1e-05" fullinertia="0.000469246 0.00080749 0.000552929 -9.409e-06 3.42e-07 4.66e-07"/>
        <joint name="RR_hip" axis="1 0 0" range="-0.802851 0.802851" actuatorfrcrange="-33.5 33.5"/>
        <geom type="cylinder" size="0.044" fromto="0 0.015 0 0 -0.06 0"/>
        <body name="RR_thigh" pos="0 -0.0838 0">
          <inertial mass="1.013" pos="-0.003237 0.022327 -0.027326" fullinertia="0.00552906 0.00513934 0.00136779 -4.825e-06 0.000343869 -2.2448e-05"/>
          <joint name="RR_thigh" axis="0 1 0" range="-1.0472 4.18879" actuatorfrcrange="-33.5 33.5"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.116" pos="0 0 -0.092"/>
          <body name="RR_calf" pos="0 0 -0.2">
            <inertial mass="0.226" pos="0.004727 0 -0.131975" fullinertia="0.00338557 0.00340344 4.3851e-05 0 -0.000167427 0"/>
            <joint name="RR_calf" axis="0 1 0" range="-2.69653 -0.916298" actuatorfrcrange="-33.5 33.5"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.2"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1805 0.047 0">
        <inertial mass="0.696" pos="0.003311 0.000635 3.1e-05" fullinertia="0.000469246 0.00080749 0.000552929 9.409e-06 3.42e-07 -4.66e-07"/>
        <joint name="RL_hip" axis="1 0 0" range="-0.802851 0.802851" actuatorfrcrange="-33.5 33.5"/>
        <geom type="cylinder" size="0.044" fromto="0 -0.015 0 0 0.06 0"/>
        <body name="RL_thigh" pos="0 0.0838 0">
          <inertial mass="1.013" pos="-0.003237 -0.022327 -0.027326" fullinertia="0.00552906 0.00513934 0.00136779 4.825e-06 0.000343869 2.2448e-05"/>
          <joint name="RL_thigh" axis="0 1 0" range="-1.0472 4.18879" actuatorfrcrange="-33.5 33.5"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.116" pos="0 0 -0.092"/>
          <body name="RL_calf" pos="0 0 -0.2">
            <inertial mass="0.226" pos="0.004727 0 -0.131975" fullinertia="0.00338557 0.00340344 4.3851e-05 0 -0.000167427 0"/>
            <joint name="RL_calf" axis="0 1 0" range="-2.69653 -0.916298" actuatorfrcrange="-33.5 33.5"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.2"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- The trunk's height is that at which it walks. On all four feet it stands about 1 cm higher. -->
  <keyframe>
    <key name="home" qpos="0 0 0.28  1 0 0 0  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5"/>
  </keyframe>
</mujoco>
