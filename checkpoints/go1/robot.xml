<!--
  Unitree Go1. Masses, inertias, origins and limits are figures from the vendor's URDF
  (unitreerobotics/unitree_ros at d6f13aad, BSD-3-Clause), with fixed links merged into their
  parents. Gains, armature, damping and friction are the Go2's.
-->
<mujoco model="go1">
  <compiler angle="radian"/>

  <custom>
    <numeric name="kp" data="35"/>
    <numeric name="kd" data="0.5"/>
    <numeric name="max_speed" data="30.1 30.1 20.06"/>
  </custom>

  <default>
    <joint armature="0.01" damping="0.1" frictionloss="0.2"/>
    <geom contype="0" conaffinity="0" material="shell"/>
    <default class="dark">
      <geom material="dark"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.02" pos="0 0 -0.213" material="dark" contype="1"/>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.62 0.65 0.69 1" specular="0.4" shininess="0.5"/>
    <material name="dark" rgba="0.09 0.1 0.11 1" specular="0.2"/>
    <material name="lamp" rgba="0.2 0.75 1 1" emission="0.8"/>
  </asset>

  <worldbody>
    <body name="trunk">
      <freejoint/>
      <inertial mass="5.56" pos="0.020872 0.001872 -0.000468" fullinertia="0.0180397 0.0678916 0.077316 -0.000244538 -0.000290814 -4.154e-05"/>
      <site name="imu" pos="-0.01592 -0.06659 -0.00617" group="4"/>
      <geom type="box" size="0.1881 0.047 0.057"/>
      <geom type="capsule" size="0.054" fromto="-0.09 0.04 0 0.09 0.04 0"/>
      <geom type="capsule" size="0.054" fromto="-0.09 -0.04 0 0.09 -0.04 0"/>
      <geom type="capsule" size="0.05" fromto="-0.2 0 0.006 0.24 0 0.006"/>
      <geom class="dark" type="ellipsoid" size="0.022 0.036 0.036" pos="0.274 0 0.006"/>
      <geom type="sphere" size="0.008" pos="0.292 0 0.016" material="lamp"/>

      <body name="FR_hip" pos="0.1881 -0.04675 0">
        <inertial mass="0.68" pos="-0.004917 0.007626 -8.9e-05" fullinertia="0.00039938 0.000733419 0.000468422 1.459e-05 1.246e-06 -1.575e-06"/>
        <joint name="FR_hip" axis="1 0 0" range="-0.863 0.863" actuatorfrcrange="-23.7 23.7"/>
        <geom type="cylinder" size="0.044" fromto="0 0.015 0 0 -0.06 0"/>
        <body name="FR_thigh" pos="0 -0.08 0">
          <inertial mass="1.009" pos="-0.003047 0.019315 -0.0305" fullinertia="0.0045988 0.00468922 0.000817448 -6.1374e-05 -0.000227529 -0.000610808"/>
          <joint name="FR_thigh" axis="0 1 0" range="-0.686 4.501" actuatorfrcrange="-23.7 23.7"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.124" pos="0 0 -0.098"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.00148448 0.00149763 3.6068e-05 -6.19e-07 -1.7721e-05 -3.566e-06"/>
            <joint name="FR_calf" axis="0 1 0" range="-2.818 -0.888" actuatorfrcrange="-35.55 35.55"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.213"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="FL_hip" pos="0.1881 0.04675 0">
        <inertial mass="0.68" pos="-0.004917 -0.007626 -8.9e-05" fullinertia="0.00039938 0.000733419 0.000468422 -1.459e-05 1.246e-06 1.575e-06"/>
        <joint name="FL_hip" axis="1 0 0" range="-0.863 0.863" actuatorfrcrange="-23.7 23.7"/>
        <geom type="cylinder" size="0.044" fromto="0 -0.015 0 0 0.06 0"/>
        <body name="FL_thigh" pos="0 0.08 0">
          <inertial mass="1.009" pos="-0.003047 -0.019315 -0.0305" fullinertia="0.0045988 0.00468922 0.000817448 6.1374e-05 -0.000227529 0.000610808"/>
          <joint name="FL_thigh" axis="0 1 0" range="-0.686 4.501" actuatorfrcrange="-23.7 23.7"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.124" pos="0 0 -0.098"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.00148448 0.00149763 3.6068e-05 -6.19e-07 -1.7721e-05 -3.566e-06"/>
            <joint name="FL_calf" axis="0 1 0" range="-2.818 -0.888" actuatorfrcrange="-35.55 35.55"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.213"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RR_hip" pos="-0.1881 -0.04675 0">
        <inertial mass="0.68" pos="0.004917 0.007626 -8.9e-05" fullinertia="0.00039938 0.000733419 0.000468422 -1.459e-05 -1.246e-06 -1.575e-06"/>
        <joint name="RR_hip" axis="1 0 0" range="-0.863 0.863" actuatorfrcrange="-23.7 23.7"/>
        <geom type="cylinder" size="0.044" fromto="0 0.015 0 0 -0.06 0"/>
        <body name="RR_thigh" pos="0 -0.08 0">
          <inertial mass="1.009" pos="-0.003047 0.019315 -0.0305" fullinertia="0.0045988 0.00468922 0.000817448 -6.1374e-05 -0.000227529 -0.000610808"/>
          <joint name="RR_thigh" axis="0 1 0" range="-0.686 4.501" actuatorfrcrange="-23.7 23.7"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.124" pos="0 0 -0.098"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.00148448 0.00149763 3.6068e-05 -6.19e-07 -1.7721e-05 -3.566e-06"/>
            <joint name="RR_calf" axis="0 1 0" range="-2.818 -0.888" actuatorfrcrange="-35.55 35.55"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.213"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>

      <body name="RL_hip" pos="-0.1881 0.04675 0">
        <inertial mass="0.68" pos="0.004917 -0.007626 -8.9e-05" fullinertia="0.00039938 0.000733419 0.000468422 1.459e-05 -1.246e-06 1.575e-06"/>
        <joint name="RL_hip" axis="1 0 0" range="-0.863 0.863" actuatorfrcrange="-23.7 23.7"/>
        <geom type="cylinder" size="0.044" fromto="0 -0.015 0 0 0.06 0"/>
        <body name="RL_thigh" pos="0 0.08 0">
          <inertial mass="1.009" pos="-0.003047 -0.019315 -0.0305" fullinertia="0.0045988 0.00468922 0.000817448 6.1374e-05 -0.000227529 0.000610808"/>
          <joint name="RL_thigh" axis="0 1 0" range="-0.686 4.501" actuatorfrcrange="-23.7 23.7"/>
          <geom class="dark" type="cylinder" size="0.041" fromto="0 -0.018 0 0 0.018 0"/>
          <geom type="ellipsoid" size="0.028 0.016 0.124" pos="0 0 -0.098"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.195862" pos="0.004299 0.000977 -0.146197" fullinertia="0.00148448 0.00149763 3.6068e-05 -6.19e-07 -1.7721e-05 -3.566e-06"/>
            <joint name="RL_calf" axis="0 1 0" range="-2.818 -0.888" actuatorfrcrange="-35.55 35.55"/>
            <geom type="cylinder" size="0.017" fromto="0 -0.013 0 0 0.013 0"/>
            <geom class="dark" type="capsule" size="0.009" fromto="0 0 0 0 0 -0.213"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- The trunk's height is that at which it walks. On all four feet it stands about 1 cm higher. -->
  <keyframe>
    <key name="home" qpos="0 0 0.3  1 0 0 0  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5"/>
  </keyframe>
</mujoco>
