<!--
  Unitree Go2. Masses, inertias, origins and limits are figures from the vendor's URDF
  (unitreerobotics/unitree_ros at d6f13aad, BSD-3-Clause), with fixed links merged into their
  parents. The joints' friction is that of the vendor's MuJoCo model. The feet collide as they are,
  and capsules are fitted to the other shapes.
-->
<mujoco model="go2">
  <compiler angle="radian"/>

  <custom>
    <numeric name="kp" data="35"/>
    <numeric name="kd" data="0.5"/>
    <numeric name="max_speed" data="30.1 30.1 15.7"/>
  </custom>

  <default>
    <joint armature="0.01" damping="0.1" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" material="shell"/>
    <default class="dark">
      <geom material="dark"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.022" pos="-0.002 0 -0.213" material="dark" contype="1"/>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.74 0.77 0.82 1" specular="0.4" shininess="0.5"/>
    <material name="dark" rgba="0.13 0.14 0.16 1" specular="0.2"/>
    <material name="lamp" rgba="0.2 0.75 1 1" emission="0.8"/>
  </asset>

  <worldbody>
    <body name="trunk">
      <freejoint/>
      <inertial mass="7.277" pos="0.020079 0 -0.005103" fullinertia="0.0257152 0.102954 0.112645 0.00012166 0.00152326 -3.12e-05"/>
      <site name="imu" pos="-0.02557 0 0.04232" group="4"/>
      <geom type="box" size="0.2 0.047 0.057"/>
      <geom type="capsule" size="0.055" fromto="-0.1 0.04 0.002 0.1 0.04 0.002"/>
      <geom type="capsule" size="0.055" fromto="-0.1 -0.04 0.002 0.1 -0.04 0.002"/>
      <geom type="capsule" size="0.052" fromto="-0.21 0 0.008 0.275 0 0.012"/>
      <geom class="dark" type="ellipsoid" size="0.03 0.034 0.036" pos="0.303 0 0.012"/>
      <geom class="dark" type="sphere" size="0.036" pos="0.28 0 -0.05"/>
      <geom class="dark" type="box" size="0.11 0.028 0.004" pos="0 0 0.061"/>
      <geom type="sphere" size="0.009" pos="0.327 0 0.02" material="lamp"/>

      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial mass="0.767" pos="-0.004773 -0.001697 -9.3e-05" fullinertia="0.000539992 0.000998137 0.000658285 2.122e-06 1.065e-06 1.403e-06"/>
        <joint name="FR_hip" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <geom class="dark" type="cylinder" size="0.046" fromto="-0.03 0 0 0.03 0 0"/>
        <geom type="cylinder" size="0.047" fromto="0 -0.02 0 0 -0.072 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.241" pos="-0.003472 0.023021 -0.030355" fullinertia="0.00599633 0.00600134 0.00109915 -9.0305e-05 -0.000299104 -0.000835151"/>
          <joint name="FR_thigh" axis="0 1 0" range="-1.5708 3.4907" actuatorfrcrange="-23.7 23.7"/>
          <geom type="cylinder" size="0.046" fromto="0 -0.021 0 0 0.021 0"/>
          <geom class="dark" type="cylinder" size="0.028" fromto="0 0 0 0 -0.024 0"/>
          <geom type="ellipsoid" size="0.032 0.019 0.125" pos="-0.003 0 -0.095"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.00435 0.000774 -0.135206" fullinertia="0.00139458 0.00141551 4.3484e-05 -5.1e-07 1.48e-07 -1.1314e-05"/>
            <joint name="FR_calf" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-45.43 45.43"/>
            <geom type="cylinder" size="0.019" fromto="0 -0.015 0 0 0.015 0"/>
            <geom type="capsule" size="0.012" fromto="0 0 0 0.014 0 -0.12"/>
            <geom class="dark" type="capsule" size="0.01" fromto="0.014 0 -0.12 0 0 -0.2"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial mass="0.767" pos="-0.004773 0.001697 -9.3e-05" fullinertia="0.000539992 0.000998137 0.000658285 -2.122e-06 1.065e-06 -1.403e-06"/>
        <joint name="FL_hip" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <geom class="dark" type="cylinder" size="0.046" fromto="-0.03 0 0 0.03 0 0"/>
        <geom type="cylinder" size="0.047" fromto="0 0.02 0 0 0.072 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial mass="1.241" pos="-0.003472 -0.023021 -0.030355" fullinertia="0.00599633 0.00600134 0.00109915 9.0305e-05 -0.000299104 0.000835151"/>
          <joint name="FL_thigh" axis="0 1 0" range="-1.5708 3.4907" actuatorfrcrange="-23.7 23.7"/>
          <geom type="cylinder" size="0.046" fromto="0 -0.021 0 0 0.021 0"/>
          <geom class="dark" type="cylinder" size="0.028" fromto="0 0 0 0 0.024 0"/>
          <geom type="ellipsoid" size="0.032 0.019 0.125" pos="-0.003 0 -0.095"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.00435 -0.000774 -0.135206" fullinertia="0.00139458 0.00141551 4.3484e-05 5.1e-07 1.48e-07 1.1314e-05"/>
            <joint name="FL_calf" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-45.43 45.43"/>
            <geom type="cylinder" size="0.019" fromto="0 -0.015 0 0 0.015 0"/>
            <geom type="capsule" size="0.012" fromto="0 0 0 0.014 0 -0.12"/>
            <geom class="dark" type="capsule" size="0.01" fromto="0.014 0 -0.12 0 0 -0.2"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial mass="0.767" pos="0.004773 -0.001697 -9.3e-05" fullinertia="0.000539992 0.000998137 0.000658285 -2.122e-06 -1.065e-06 1.403e-06"/>
        <joint name="RR_hip" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <geom class="dark" type="cylinder" size="0.046" fromto="-0.03 0 0 0.03 0 0"/>
        <geom type="cylinder" size="0.047" fromto="0 -0.02 0 0 -0.072 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.241" pos="-0.003472 0.023021 -0.030355" fullinertia="0.00599633 0.00600134 0.00109915 -9.0305e-05 -0.000299104 -0.000835151"/>
          <joint name="RR_thigh" axis="0 1 0" range="-0.5236 4.5379" actuatorfrcrange="-23.7 23.7"/>
          <geom type="cylinder" size="0.046" fromto="0 -0.021 0 0 0.021 0"/>
          <geom class="dark" type="cylinder" size="0.028" fromto="0 0 0 0 -0.024 0"/>
          <geom type="ellipsoid" size="0.032 0.019 0.125" pos="-0.003 0 -0.095"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.00435 0.000774 -0.135206" fullinertia="0.00139458 0.00141551 4.3484e-05 -5.1e-07 1.48e-07 -1.1314e-05"/>
            <joint name="RR_calf" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-45.43 45.43"/>
            <geom type="cylinder" size="0.019" fromto="0 -0.015 0 0 0.015 0"/>
            <geom type="capsule" size="0.012" fromto="0 0 0 0.014 0 -0.12"/>
            <geom class="dark" type="capsule" size="0.01" fromto="0.014 0 -0.12 0 0 -0.2"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial mass="0.767" pos="0.004773 0.001697 -9.3e-05" fullinertia="0.000539992 0.000998137 0.000658285 2.122e-06 -1.065e-06 -1.403e-06"/>
        <joint name="RL_hip" axis="1 0 0" range="-1.0472 1.0472" actuatorfrcrange="-23.7 23.7"/>
        <geom class="dark" type="cylinder" size="0.046" fromto="-0.03 0 0 0.03 0 0"/>
        <geom type="cylinder" size="0.047" fromto="0 0.02 0 0 0.072 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial mass="1.241" pos="-0.003472 -0.023021 -0.030355" fullinertia="0.00599633 0.00600134 0.00109915 9.0305e-05 -0.000299104 0.000835151"/>
          <joint name="RL_thigh" axis="0 1 0" range="-0.5236 4.5379" actuatorfrcrange="-23.7 23.7"/>
          <geom type="cylinder" size="0.046" fromto="0 -0.021 0 0 0.021 0"/>
          <geom class="dark" type="cylinder" size="0.028" fromto="0 0 0 0 0.024 0"/>
          <geom type="ellipsoid" size="0.032 0.019 0.125" pos="-0.003 0 -0.095"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.194" pos="0.00435 -0.000774 -0.135206" fullinertia="0.00139458 0.00141551 4.3484e-05 5.1e-07 1.48e-07 1.1314e-05"/>
            <joint name="RL_calf" axis="0 1 0" range="-2.7227 -0.83776" actuatorfrcrange="-45.43 45.43"/>
            <geom type="cylinder" size="0.019" fromto="0 -0.015 0 0 0.015 0"/>
            <geom type="capsule" size="0.012" fromto="0 0 0 0.014 0 -0.12"/>
            <geom class="dark" type="capsule" size="0.01" fromto="0.014 0 -0.12 0 0 -0.2"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- The trunk's height is that at which it walks. On all four feet it stands about 1 cm higher. -->
  <keyframe>
    <key name="home" qpos="0 0 0.29  1 0 0 0  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5"/>
  </keyframe>
</mujoco>
