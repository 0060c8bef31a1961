<!-- A Unitree H1-2 without hands, in primitives, from its published dimensions, masses and limits. 67.0 kg.
     Its trunk and limbs touch the floor, and the legs each other. Nothing else collides. -->
<mujoco model="h1_2">
  <compiler angle="radian"/>
  <option timestep="0.002" integrator="implicitfast" cone="pyramidal"/>

  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.05" frictionloss="0.1"/>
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

    <body name="pelvis" pos="0 0 1.028">
      <freejoint/>
      <inertial mass="5.983" pos="-0.0004 0 -0.0469" fullinertia="0.04917 0.00903 0.05316 -0.00002 -0.00005 0"/>
      <geom name="pelvis" class="dark" size="0.066" fromto="0 -0.085 -0.045 0 0.085 -0.045"/>

      <body name="left_hip_yaw_link" pos="0 0.0875 -0.1632">
        <joint name="left_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.829" pos="0 -0.0262 0.0066" fullinertia="0.004554 0.005689 0.003549 0 0.000001 -0.000345"/>
        <geom class="motor" type="cylinder" size="0.06" fromto="0 -0.06 0 0 0.01 0"/>
        <geom size="0.04" fromto="0 0 0.1 0 -0.02 0.02"/>
        <body name="left_hip_pitch_link" pos="0 0.0755 0">
          <joint name="left_hip_pitch_joint" range="-3.14 2.5"/>
          <inertial mass="2.92" pos="-0.0078 -0.0047 -0.0001" fullinertia="0.005595 0.003863 0.004451 0.000143 -0.000012 -0.00001"/>
          <geom class="motor" type="cylinder" size="0.06" fromto="-0.06 0 0 0.06 0 0"/>
          <body name="left_hip_roll_link">
            <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.43 3.14"/>
            <inertial mass="4.962" pos="0.0042 -0.0086 -0.1945" fullinertia="0.04631 0.04796 0.00891 -0.00032 -0.0012 0.00029"/>
            <geom name="left_thigh" class="left_leg" size="0.055" fromto="0 0 -0.05 0 0 -0.35"/>
            <body name="left_knee_link" pos="0 0 -0.4">
              <joint name="left_knee_joint" range="-0.12 2.19"/>
              <inertial mass="3.839" pos="0.0002 0.0001 -0.1689" fullinertia="0.039 0.03904 0.00503 -0.00007 -0.00079 -0.00002"/>
              <geom class="motor" type="cylinder" size="0.055" fromto="0 -0.05 0 0 0.05 0"/>
              <geom name="left_shin" class="left_leg" size="0.04" fromto="0 0 -0.03 0 0 -0.35"/>
              <body name="left_ankle_pitch_link" pos="0 0 -0.4">
                <joint name="left_ankle_pitch_joint" range="-0.8973 0.5236"/>
                <inertial mass="0.102" pos="-0.0003 0 -0.0108" fullinertia="0.00002394 0.00002184 0.00001341 0 0.00000012 0"/>
                <geom class="motor" type="sphere" size="0.03"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.02">
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.747" pos="0.0296 0 -0.016" fullinertia="0.000649 0.003435 0.003583 0 0.000158 0"/>
                  <geom class="motor" type="box" size="0.125 0.036 0.016" pos="0.043 0 -0.026"/>
                  <geom name="left_foot_outer" class="left_leg" size="0.01" fromto="-0.08 0.038 -0.035 0.17 0.03 -0.035"/>
                  <geom name="left_foot_inner" class="left_leg" size="0.01" fromto="-0.08 -0.038 -0.035 0.17 -0.03 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="right_hip_yaw_link" pos="0 -0.0875 -0.1632">
        <joint name="right_hip_yaw_joint" axis="0 0 1" range="-0.43 0.43"/>
        <inertial mass="2.829" pos="0 0.0262 0.0066" fullinertia="0.004554 0.005689 0.003549 0 0.000001 0.000345"/>
        <geom class="motor" type="cylinder" size="0.06" fromto="0 0.06 0 0 -0.01 0"/>
        <geom size="0.04" fromto="0 0 0.1 0 0.02 0.02"/>
        <body name="right_hip_pitch_link" pos="0 -0.0755 0">
          <joint name="right_hip_pitch_joint" range="-3.14 2.5"/>
          <inertial mass="2.92" pos="-0.0078 0.0047 -0.0001" fullinertia="0.005595 0.003863 0.004451 -0.000143 -0.000012 0.00001"/>
          <geom class="motor" type="cylinder" size="0.06" fromto="-0.06 0 0 0.06 0 0"/>
          <body name="right_hip_roll_link">
            <joint name="right_hip_roll_joint" axis="1 0 0" range="-3.14 0.43"/>
            <inertial mass="4.962" pos="0.0042 0.0086 -0.1945" fullinertia="0.04631 0.04796 0.00891 0.00032 -0.0012 -0.00029"/>
            <geom name="right_thigh" class="right_leg" size="0.055" fromto="0 0 -0.05 0 0 -0.35"/>
            <body name="right_knee_link" pos="0 0 -0.4">
              <joint name="right_knee_joint" range="-0.12 2.19"/>
              <inertial mass="3.839" pos="0.0002 -0.0001 -0.1689" fullinertia="0.039 0.03904 0.00503 0.00007 -0.00079 0.00002"/>
              <geom class="motor" type="cylinder" size="0.055" fromto="0 0.05 0 0 -0.05 0"/>
              <geom name="right_shin" class="right_leg" size="0.04" fromto="0 0 -0.03 0 0 -0.35"/>
              <body name="right_ankle_pitch_link" pos="0 0 -0.4">
                <joint name="right_ankle_pitch_joint" range="-0.8973 0.5236"/>
                <inertial mass="0.102" pos="-0.0003 0 -0.0108" fullinertia="0.00002394 0.00002184 0.00001341 0 0.00000012 0"/>
                <geom class="motor" type="sphere" size="0.03"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.02">
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618"/>
                  <inertial mass="0.747" pos="0.0296 0 -0.016" fullinertia="0.000649 0.003435 0.003583 0 0.000158 0"/>
                  <geom class="motor" type="box" size="0.125 0.036 0.016" pos="0.043 0 -0.026"/>
                  <geom name="right_foot_outer" class="right_leg" size="0.01" fromto="-0.08 -0.038 -0.035 0.17 -0.03 -0.035"/>
                  <geom name="right_foot_inner" class="right_leg" size="0.01" fromto="-0.08 0.038 -0.035 0.17 0.03 -0.035"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>

      <body name="torso_link">
        <joint name="torso_joint" axis="0 0 1" range="-2.35 2.35"/>
        <inertial mass="17.789" pos="0.0005 0.0028 0.2048" fullinertia="0.4873 0.4096 0.1279 -0.0005 0.002 -0.0007"/>
        <site name="imu" pos="-0.0445 -0.0189 0.2776"/>
        <geom class="motor" type="cylinder" size="0.06" fromto="0 0 0 0 0 0.12"/>
        <geom name="chest" class="solid" type="box" size="0.085 0.12 0.19" pos="0.005 0 0.29"/>
        <geom class="motor" size="0.03" fromto="0 0 0.46 0.01 0 0.6"/>
        <geom name="head" class="dark" size="0.075" fromto="0.03 0 0.63 0.03 0 0.68"/>

        <body name="left_shoulder_pitch_link" pos="0 0.1481 0.4233" euler="0.2618 0 0">
          <joint name="left_shoulder_pitch_joint" range="-3.14 1.57"/>
          <inertial mass="1.327" pos="0.0031 0.0604 -0.0059" fullinertia="0.0005866 0.0003989 0.0005294 -0.0000202 0.000003 0.0000224"/>
          <geom class="motor" size="0.046" fromto="0 -0.01 0 0 0.06 -0.006"/>
          <body name="left_shoulder_roll_link" pos="0.0342 0.062 -0.006" euler="-0.2618 0 0">
            <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-0.38 3.4"/>
            <inertial mass="1.393" pos="-0.0309 0 -0.1061" fullinertia="0.001841 0.001935 0.000618 0 -0.000483 0"/>
            <geom size="0.044" fromto="-0.034 0 -0.02 -0.034 0 -0.14"/>
            <body name="left_shoulder_yaw_link" pos="-0.0342 0 -0.1456">
              <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.66 3.01"/>
              <inertial mass="1.505" pos="0.0046 0.0011 -0.0011" fullinertia="0.004199 0.004314 0.000658 -0.000018 0.000184 0.000093"/>
              <geom class="solid" size="0.038" fromto="0 0 0 0.006 0 -0.175"/>
              <body name="left_elbow_link" pos="0.006 0.0329 -0.182">
                <joint name="left_elbow_joint" range="-0.95 3.18"/>
                <inertial mass="0.691" pos="0.0771 -0.0288 -0.0097" fullinertia="0.0003185 0.0008612 0.0008979 0.0002246 0.0000662 -0.0000233"/>
                <geom class="motor" type="cylinder" size="0.044" fromto="0 -0.07 0 0 0.005 0"/>
                <geom class="solid" size="0.035" fromto="0 -0.033 0 0.12 -0.033 -0.011"/>
                <body name="left_wrist_roll_link" pos="0.121 -0.0329 -0.011">
                  <joint name="left_wrist_roll_joint" axis="1 0 0" range="-3.01 2.75"/>
                  <inertial mass="0.683" pos="0.0353 -0.0023 0.0003" fullinertia="0.0003133 0.0003104 0.000346 0.0000165 -0.0000025 0.0000054"/>
                  <geom size="0.033" fromto="0 0 0 0.08 0 0"/>
                  <body name="left_wrist_pitch_link" pos="0.087 0 0">
                    <joint name="left_wrist_pitch_joint" range="-0.4625 0.4625"/>
                    <inertial mass="0.484" pos="0.0204 0 -0.003" fullinertia="0.00007136 0.00006992 0.0000707 0.00000031 0.00000149 -0.00000009"/>
                    <geom class="motor" type="sphere" size="0.034" pos="0.01 0 0"/>
                    <body name="left_wrist_yaw_link" pos="0.02 0 0">
                      <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.27 1.27"/>
                      <inertial mass="0.124" pos="0.028 0.0001 0.0007" fullinertia="0.0001373 0.00017 0.0000848 -0.0000002 0.0000029 0"/>
                      <geom name="left_hand" class="dark" type="sphere" size="0.03" pos="0.035 0 0"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>

        <body name="right_shoulder_pitch_link" pos="0 -0.1481 0.4233" euler="-0.2618 0 0">
          <joint name="right_shoulder_pitch_joint" range="-3.14 1.57"/>
          <inertial mass="1.327" pos="0.0031 -0.0604 -0.0059" fullinertia="0.0005866 0.0003989 0.0005294 0.0000202 0.000003 -0.0000224"/>
          <geom class="motor" size="0.046" fromto="0 0.01 0 0 -0.06 -0.006"/>
          <body name="right_shoulder_roll_link" pos="0.0342 -0.062 -0.006" euler="0.2618 0 0">
            <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-3.4 0.38"/>
            <inertial mass="1.393" pos="-0.0309 0 -0.1061" fullinertia="0.001841 0.001935 0.000618 0 -0.000483 0"/>
            <geom size="0.044" fromto="-0.034 0 -0.02 -0.034 0 -0.14"/>
            <body name="right_shoulder_yaw_link" pos="-0.0342 0 -0.1456">
              <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-3.01 2.66"/>
              <inertial mass="1.505" pos="0.0046 -0.0011 -0.0011" fullinertia="0.004199 0.004314 0.000658 0.000018 0.000184 -0.000093"/>
              <geom class="solid" size="0.038" fromto="0 0 0 0.006 0 -0.175"/>
              <body name="right_elbow_link" pos="0.006 -0.0329 -0.182">
                <joint name="right_elbow_joint" range="-0.95 3.18"/>
                <inertial mass="0.691" pos="0.0771 0.0288 -0.0097" fullinertia="0.0003185 0.0008612 0.0008979 -0.0002246 0.0000662 0.0000233"/>
                <geom class="motor" type="cylinder" size="0.044" fromto="0 0.07 0 0 -0.005 0"/>
                <geom class="solid" size="0.035" fromto="0 0.033 0 0.12 0.033 -0.011"/>
                <body name="right_wrist_roll_link" pos="0.121 0.0329 -0.011">
                  <joint name="right_wrist_roll_joint" axis="1 0 0" range="-2.75 3.01"/>
                  <inertial mass="0.683" pos="0.0353 -0.0023 0.0003" fullinertia="0.0003133 0.0003104 0.000346 0.0000165 -0.0000025 0.0000054"/>
                  <geom size="0.033" fromto="0 0 0 0.08 0 0"/>
                  <body name="right_wrist_pitch_link" pos="0.087 0 0">
                    <joint name="right_wrist_pitch_joint" range="-0.4625 0.4625"/>
                    <inertial mass="0.484" pos="0.0204 0 -0.003" fullinertia="0.00007136 0.00006992 0.0000707 0.00000031 0.00000149 -0.00000009"/>
                    <geom class="motor" type="sphere" size="0.034" pos="0.01 0 0"/>
                    <body name="right_wrist_yaw_link" pos="0.02 0 0">
                      <joint name="right_wrist_yaw_joint" axis="0 0 1" range="-1.27 1.27"/>
                      <inertial mass="0.124" pos="0.028 -0.0001 0.0007" fullinertia="0.0001373 0.00017 0.0000848 0.0000002 0.0000029 0"/>
                      <geom name="right_hand" class="dark" type="sphere" size="0.03" pos="0.035 0 0"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="left_hip_yaw" joint="left_hip_yaw_joint" ctrlrange="-200 200"/>
    <motor name="left_hip_pitch" joint="left_hip_pitch_joint" ctrlrange="-200 200"/>
    <motor name="left_hip_roll" joint="left_hip_roll_joint" ctrlrange="-200 200"/>
    <motor name="left_knee" joint="left_knee_joint" ctrlrange="-300 300"/>
    <motor name="left_ankle_pitch" joint="left_ankle_pitch_joint" ctrlrange="-60 60"/>
    <motor name="left_ankle_roll" joint="left_ankle_roll_joint" ctrlrange="-40 40"/>
    <motor name="right_hip_yaw" joint="right_hip_yaw_joint" ctrlrange="-200 200"/>
    <motor name="right_hip_pitch" joint="right_hip_pitch_joint" ctrlrange="-200 200"/>
    <motor name="right_hip_roll" joint="right_hip_roll_joint" ctrlrange="-200 200"/>
    <motor name="right_knee" joint="right_knee_joint" ctrlrange="-300 300"/>
    <motor name="right_ankle_pitch" joint="right_ankle_pitch_joint" ctrlrange="-60 60"/>
    <motor name="right_ankle_roll" joint="right_ankle_roll_joint" ctrlrange="-40 40"/>
    <motor name="torso" joint="torso_joint" ctrlrange="-200 200"/>
    <motor name="left_shoulder_pitch" joint="left_shoulder_pitch_joint" ctrlrange="-40 40"/>
    <motor name="left_shoulder_roll" joint="left_shoulder_roll_joint" ctrlrange="-40 40"/>
    <motor name="left_shoulder_yaw" joint="left_shoulder_yaw_joint" ctrlrange="-18 18"/>
    <motor name="left_elbow" joint="left_elbow_joint" ctrlrange="-18 18"/>
    <motor name="left_wrist_roll" joint="left_wrist_roll_joint" ctrlrange="-19 19"/>
    <motor name="left_wrist_pitch" joint="left_wrist_pitch_joint" ctrlrange="-19 19"/>
    <motor name="left_wrist_yaw" joint="left_wrist_yaw_joint" ctrlrange="-19 19"/>
    <motor name="right_shoulder_pitch" joint="right_shoulder_pitch_joint" ctrlrange="-40 40"/>
    <motor name="right_shoulder_roll" joint="right_shoulder_roll_joint" ctrlrange="-40 40"/>
    <motor name="right_shoulder_yaw" joint="right_shoulder_yaw_joint" ctrlrange="-18 18"/>
    <motor name="right_elbow" joint="right_elbow_joint" ctrlrange="-18 18"/>
    <motor name="right_wrist_roll" joint="right_wrist_roll_joint" ctrlrange="-19 19"/>
    <motor name="right_wrist_pitch" joint="right_wrist_pitch_joint" ctrlrange="-19 19"/>
    <motor name="right_wrist_yaw" joint="right_wrist_yaw_joint" ctrlrange="-19 19"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 1.015 1 0 0 0  0 -0.16 0 0.36 -0.2 0  0 -0.16 0 0.36 -0.2 0  0  0.4 0 0 0.3 0 0 0  0.4 0 0 0.3 0 0 0"/>
  </keyframe>
</mujoco>
