<!-- A Unitree H1 in primitives, from its published dimensions, masses and limits. 51.6 kg.
     Its trunk and limbs touch the floor, and the legs each other. Nothing else collides.
     Joints have the names of Isaac Lab and MuJoCo Menagerie, which users' files rely on. -->
<mujoco model="h1">
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="pyramidal"/>

  <default>
    <joint axis="0 1 0" armature="0.1" damping="1"/>
    <geom type="capsule" mass="0" contype="0" conaffinity="0" condim="3" friction="0.8" rgba="0.42 0.44 0.48 1"/>
    <default class="motor">
      <geom rgba="0.25 0.26 0.29 1"/>
    </default>
    <default class="solid">
      <geom contype="1"/>
      <default class="dark">
        <geom rgba="0.15 0.15 0.17 1"/>
      </default>
    </default>
    <default class="left_leg">
      <geom contype="3"/>
    </default>
    <default class="right_leg">
      <geom contype="1" conaffinity="2"/>
    </default>
  </default>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64" rgb1="0.42 0.47 0.42" rgb2="0.52 0.57 0.52"/>
    <material name="tiles" texture="tiles" texrepeat="2 2" texuniform="true"/>
  </asset>

  <worldbody>
    <light directional="true" pos="0 0 3" dir="0.2 0.3 -1"/>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" material="tiles" rgba="1 1 1 1"/>

    <body name="pelvis" pos="0 0 1.044">
      <freejoint/>
      <inertial mass="5.39" pos="-0.0002 0 -0.0452" fullinertia="0.04458 0.00825 0.04902 0.00009 -0.00002 0"/>
      <geom name="pelvis" class="dark" size="0.066" fromto="0 -0.085 -0.045 0 0.085 -0.045"/>

      <body name="left_hip_yaw_link" pos="0 0.0875 -0.1742">
        <joint name="left_hip_yaw" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.0492 0.0001 0.0072" fullinertia="0.002573 0.003044 0.002288 0.000009 -0.000519 0.000002"/>
        <geom class="motor" type="cylinder" size="0.058" fromto="-0.1 0 0 -0.03 0 0"/>
        <geom size="0.035" fromto="-0.03 0 0.1 -0.06 0 0.02"/>
        <body name="left_hip_roll_link" pos="0.0395 0 0">
          <joint name="left_hip_roll" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.0058 -0.0032 -0.0001" fullinertia="0.00206 0.002248 0.002432 0.000032 0.000003 -0.000008"/>
          <geom class="motor" type="cylinder" size="0.06" fromto="0 -0.05 0 0 0.06 0"/>
          <body name="left_hip_pitch_link" pos="0 0.1154 0">
            <joint name="left_hip_pitch" range="-3.14 2.53"/>
            <inertial mass="4.152" pos="0.0075 -0.0235 -0.0819" fullinertia="0.08262 0.08158 0.00601 -0.00067 0.00407 0.0072"/>
            <geom class="motor" type="cylinder" size="0.06" fromto="0 -0.05 0 0 0.025 0"/>
            <geom name="left_thigh" class="left_leg" size="0.046" fromto="0 -0.01 -0.04 0 0 -0.37"/>
            <body name="left_knee_link" pos="0 0 -0.4">
              <joint name="left_knee" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.0014 -0.0051 -0.1384" fullinertia="0.01221 0.01251 0.00206 -0.00007 0.00109 0.00023"/>
              <geom class="motor" type="cylinder" size="0.05" fromto="0 -0.045 0 0 0.045 0"/>
              <geom name="left_shin" class="left_leg" size="0.03" fromto="0 0 -0.02 0 0 -0.38"/>
              <body name="left_ankle_link" pos="0 0 -0.4">
                <joint name="left_ankle" range="-0.87 0.52"/>
                <inertial mass="0.552" pos="0.0486 0 -0.0456" fullinertia="0.000156 0.00362 0.003551 0 0.000143 0"/>
                <geom class="motor" type="ellipsoid" size="0.11 0.022 0.032" pos="0.035 0 -0.032"/>
                <geom name="left_foot_outer" class="left_leg" size="0.01" fromto="-0.095 0.013 -0.06 0.195 0.013 -0.06"/>
                <geom name="left_foot_inner" class="left_leg" size="0.01" fromto="-0.095 -0.013 -0.06 0.195 -0.013 -0.06"/>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="right_hip_yaw_link" pos="0 -0.0875 -0.1742">
        <joint name="right_hip_yaw" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.244" pos="-0.0492 -0.0001 0.0072" fullinertia="0.002573 0.003044 0.002288 -0.000009 -0.000519 -0.000002"/>
        <geom class="motor" type="cylinder" size="0.058" fromto="-0.1 0 0 -0.03 0 0"/>
        <geom size="0.035" fromto="-0.03 0 0.1 -0.06 0 0.02"/>
        <body name="right_hip_roll_link" pos="0.0395 0 0">
          <joint name="right_hip_roll" axis="1 0 0" range="-0.43 0.43"/>
          <inertial mass="2.232" pos="-0.0058 0.0032 -0.0001" fullinertia="0.00206 0.002248 0.002432 -0.000032 0.000003 0.000008"/>
          <geom class="motor" type="cylinder" size="0.06" fromto="0 0.05 0 0 -0.06 0"/>
          <body name="right_hip_pitch_link" pos="0 -0.1154 0">
            <joint name="right_hip_pitch" range="-3.14 2.53"/>
            <inertial mass="4.152" pos="0.0075 0.0235 -0.0819" fullinertia="0.08262 0.08158 0.00601 0.00067 0.00407 -0.0072"/>
            <geom class="motor" type="cylinder" size="0.06" fromto="0 0.05 0 0 -0.025 0"/>
            <geom name="right_thigh" class="right_leg" size="0.046" fromto="0 0.01 -0.04 0 0 -0.37"/>
            <body name="right_knee_link" pos="0 0 -0.4">
              <joint name="right_knee" range="-0.26 2.05"/>
              <inertial mass="1.721" pos="-0.0014 0.0051 -0.1384" fullinertia="0.01221 0.01251 0.00206 0.00007 0.00109 -0.00023"/>
              <geom class="motor" type="cylinder" size="0.05" fromto="0 0.045 0 0 -0.045 0"/>
              <geom name="right_shin" class="right_leg" size="0.03" fromto="0 0 -0.02 0 0 -0.38"/>
              <body name="right_ankle_link" pos="0 0 -0.4">
                <joint name="right_ankle" range="-0.87 0.52"/>
                <inertial mass="0.552" pos="0.0486 0 -0.0456" fullinertia="0.000156 0.00362 0.003551 0 0.000143 0"/>
                <geom class="motor" type="ellipsoid" size="0.11 0.022 0.032" pos="0.035 0 -0.032"/>
                <geom name="right_foot_outer" class="right_leg" size="0.01" fromto="-0.095 -0.013 -0.06 0.195 -0.013 -0.06"/>
                <geom name="right_foot_inner" class="right_leg" size="0.01" fromto="-0.095 0.013 -0.06 0.195 0.013 -0.06"/>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="torso_link">
        <joint name="torso" axis="0 0 1" range="-2.35 2.35"/>
        <inertial mass="17.789" pos="0.0005 0.0028 0.2048" fullinertia="0.4873 0.4096 0.1279 -0.0005 0.002 -0.0007"/>
        <site name="imu" pos="-0.0445 -0.0189 0.2776"/>
        <geom class="motor" type="cylinder" size="0.06" fromto="0 0 0 0 0 0.12"/>
        <geom name="chest" class="solid" type="box" size="0.085 0.12 0.19" pos="0.005 0 0.29"/>
        <geom class="motor" size="0.03" fromto="0 0 0.46 0.01 0 0.6"/>
        <geom name="head" class="dark" size="0.075" fromto="0.03 0 0.63 0.03 0 0.68"/>

        <body name="left_shoulder_pitch_link" pos="0.0055 0.1553 0.43" euler="0.4363 0 0">
          <joint name="left_shoulder_pitch" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005 0.0537 -0.0157" fullinertia="0.001299 0.000873 0.000973 -0.000017 0.000009 0.00004"/>
          <geom class="motor" size="0.046" fromto="0 -0.01 0 0 0.055 -0.016"/>
          <body name="left_shoulder_roll_link" pos="-0.0055 0.0565 -0.0165" euler="-0.4363 0 0">
            <joint name="left_shoulder_roll" axis="1 0 0" range="-0.34 3.11"/>
            <inertial mass="0.793" pos="0.0007 0.0011 -0.0941" fullinertia="0.001574 0.001697 0.001018 0.000002 -0.000072 -0.000064"/>
            <geom size="0.042" fromto="0 0 -0.02 0 0 -0.13"/>
            <body name="left_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="left_shoulder_yaw" axis="0 0 1" range="-1.3 4.45"/>
              <inertial mass="0.839" pos="0.0137 0.0028 -0.1627" fullinertia="0.003664 0.004079 0.000664 -0.000011 0.000347 0.00007"/>
              <geom class="solid" size="0.032" fromto="0 0 0 0.018 0 -0.19"/>
              <body name="left_elbow_link" pos="0.0185 0 -0.198">
                <joint name="left_elbow" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.1591 -0.0001 -0.0158" fullinertia="0.000424 0.006006 0.006002 -0.000036 0.000293 0.000005"/>
                <geom class="motor" type="cylinder" size="0.045" fromto="0 -0.033 0 0 0.033 0"/>
                <geom class="solid" size="0.026" fromto="0 0 0 0.25 0 -0.016"/>
                <geom name="left_hand" class="dark" type="sphere" size="0.034" pos="0.28 0 -0.016"/>
              </body>
            </body>
          </body>
        </body>

        <body name="right_shoulder_pitch_link" pos="0.0055 -0.1553 0.43" euler="-0.4363 0 0">
          <joint name="right_shoulder_pitch" range="-2.87 2.87"/>
          <inertial mass="1.033" pos="0.005 -0.0537 -0.0157" fullinertia="0.001299 0.000873 0.000973 0.000017 0.000009 -0.00004"/>
          <geom class="motor" size="0.046" fromto="0 0.01 0 0 -0.055 -0.016"/>
          <body name="right_shoulder_roll_link" pos="-0.0055 -0.0565 -0.0165" euler="0.4363 0 0">
            <joint name="right_shoulder_roll" axis="1 0 0" range="-3.11 0.34"/>
            <inertial mass="0.793" pos="0.0007 -0.0011 -0.0941" fullinertia="0.001574 0.001697 0.001018 -0.000002 -0.000072 0.000064"/>
            <geom size="0.042" fromto="0 0 -0.02 0 0 -0.13"/>
            <body name="right_shoulder_yaw_link" pos="0 0 -0.1343">
              <joint name="right_shoulder_yaw" axis="0 0 1" range="-4.45 1.3"/>
              <inertial mass="0.839" pos="0.0137 -0.0028 -0.1627" fullinertia="0.003664 0.004079 0.000664 0.000011 0.000347 -0.00007"/>
              <geom class="solid" size="0.032" fromto="0 0 0 0.018 0 -0.19"/>
              <body name="right_elbow_link" pos="0.0185 0 -0.198">
                <joint name="right_elbow" range="-1.25 2.61"/>
                <inertial mass="0.669" pos="0.1591 0.0001 -0.0158" fullinertia="0.000424 0.006006 0.006002 0.000036 0.000293 -0.000005"/>
                <geom class="motor" type="cylinder" size="0.045" fromto="0 0.033 0 0 -0.033 0"/>
                <geom class="solid" size="0.026" fromto="0 0 0 0.25 0 -0.016"/>
                <geom name="right_hand" class="dark" type="sphere" size="0.034" pos="0.28 0 -0.016"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="right_hip_roll" joint="right_hip_roll" ctrlrange="-200 200"/>
    <motor name="right_hip_pitch" joint="right_hip_pitch" ctrlrange="-200 200"/>
    <motor name="right_knee" joint="right_knee" ctrlrange="-300 300"/>
    <motor name="left_hip_roll" joint="left_hip_roll" ctrlrange="-200 200"/>
    <motor name="left_hip_pitch" joint="left_hip_pitch" ctrlrange="-200 200"/>
    <motor name="left_knee" joint="left_knee" ctrlrange="-300 300"/>
    <motor name="torso" joint="torso" ctrlrange="-200 200"/>
    <motor name="left_hip_yaw" joint="left_hip_yaw" ctrlrange="-200 200"/>
    <motor name="right_hip_yaw" joint="right_hip_yaw" ctrlrange="-200 200"/>
    <motor name="left_ankle" joint="left_ankle" ctrlrange="-40 40"/>
    <motor name="right_ankle" joint="right_ankle" ctrlrange="-40 40"/>
    <motor name="right_shoulder_pitch" joint="right_shoulder_pitch" ctrlrange="-40 40"/>
    <motor name="right_shoulder_roll" joint="right_shoulder_roll" ctrlrange="-40 40"/>
    <motor name="right_shoulder_yaw" joint="right_shoulder_yaw" ctrlrange="-18 18"/>
    <motor name="right_elbow" joint="right_elbow" ctrlrange="-18 18"/>
    <motor name="left_shoulder_pitch" joint="left_shoulder_pitch" ctrlrange="-40 40"/>
    <motor name="left_shoulder_roll" joint="left_shoulder_roll" ctrlrange="-40 40"/>
    <motor name="left_shoulder_yaw" joint="left_shoulder_yaw" ctrlrange="-18 18"/>
    <motor name="left_elbow" joint="left_elbow" ctrlrange="-18 18"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.995 1 0 0 0  0 0 -0.3 0.7 -0.4  0 0 -0.3 0.7 -0.4  0  0.2 0 0 0.5  0.2 0 0 0.5"/>
  </keyframe>
</mujoco>
