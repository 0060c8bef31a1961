<!-- A Unitree G1 with 23 joints, revision 1.0: its waist only turns, and its wrists only roll. 32.1 kg. -->
<mujoco model="g1_23dof">
  <include file="g1_parts/scene.xml"/>

  <default>
    <default class="mass">
      <geom type="box" group="5" rgba="0 0 0 0"/>
      <default class="hip_yaw_mass"><geom mass="1.702"/></default>
      <default class="knee_mass"><geom mass="1.932"/></default>
      <default class="shoulder_yaw_mass"><geom mass="0.734"/></default>
      <default class="elbow_mass"><geom mass="0.6"/></default>
    </default>
    <default class="hip_pitch_motor"><motor ctrlrange="-88 88"/></default>
    <default class="knee_motor"><motor ctrlrange="-139 139"/></default>
    <default class="yaw_motor"><motor ctrlrange="-88 88"/></default>
    <default class="ankle_motor"><motor ctrlrange="-35 35"/></default>
    <default class="arm_motor"><motor ctrlrange="-25 25"/></default>
  </default>

  <worldbody>
    <body name="pelvis" pos="0 0 0.792">
      <freejoint/>
      <include file="g1_parts/legs.xml"/>

      <body name="torso_link" pos="-0.004 0 0.044">
        <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618" armature="0.0102"/>
        <inertial mass="7.817" pos="0.002 0.0003 0.1846" fullinertia="0.1216 0.1098 0.0275 0 -0.0037 0"/>
        <site name="imu_in_torso" pos="-0.0396 -0.0022 0.1479"/>
        <geom name="chest" class="solid" type="box" size="0.066 0.085 0.1" pos="0.005 0 0.14"/>
        <geom name="shoulders" class="solid" size="0.066" fromto="0.005 -0.04 0.24 0.005 0.04 0.24"/>
        <geom class="motor" size="0.028" fromto="0 0 0.28 0 0 0.36"/>
        <geom name="head" class="dark" size="0.066" fromto="0.01 0 0.385 0.01 0 0.42"/>
        <geom class="motor" type="cylinder" size="0.05" fromto="0 0 -0.07 0 0 0.045"/>

        <body name="left_shoulder_pitch_link" pos="0.004 0.1002 0.2478" euler="0.2793 0 0">
          <joint name="left_shoulder_pitch_joint" range="-3.0892 2.6704"/>
          <inertial mass="0.718" pos="0 0.0359 -0.0116" fullinertia="0.0004291 0.000453 0.000423 -0.0000092 0.0000064 0.0000226"/>
          <geom class="motor" type="sphere" size="0.042" pos="0 0.035 -0.01"/>
          <body name="left_shoulder_roll_link" pos="0 0.038 -0.0138" euler="-0.2792 0 0">
            <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.5882 2.2515"/>
            <inertial mass="0.643" pos="-0.0002 0.0073 -0.0632" fullinertia="0.0006177 0.0006912 0.0003894 -0.000001 0.0000087 -0.0000053"/>
            <geom size="0.033" fromto="0 0.004 -0.02 0 0.006 -0.1"/>
            <body name="left_shoulder_yaw_link" pos="0 0.0062 -0.1032">
              <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
              <geom class="shoulder_yaw_mass" pos="0.0108 -0.0029 -0.072" quat="0.717 -0.096 -0.068 0.687" size="0.0275 0.0297 0.0588"/>
              <geom class="solid" size="0.033" fromto="0 0 0 0.016 0 -0.08"/>
              <body name="left_elbow_link" pos="0.0158 0 -0.0805">
                <joint name="left_elbow_joint" range="-1.0472 2.0944"/>
                <geom class="elbow_mass" pos="0.065 0.0045 -0.0101" quat="0.542 0.636 0.389 0.388" size="0.0244 0.0265 0.0389"/>
                <geom class="motor" type="cylinder" size="0.036" fromto="0 -0.034 0 0 0.034 0"/>
                <geom class="solid" size="0.03" fromto="0.01 0 -0.005 0.1 0 -0.01"/>
                <body name="left_wrist_roll_rubber_hand" pos="0.1 0.0019 -0.01">
                  <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.9722 1.9722"/>
                  <inertial mass="0.357" pos="0.1079 0.0016 0.002" fullinertia="0.000196 0.002003 0.001942 -0.000004 -0.00004 0.000002"/>
                  <geom size="0.028" fromto="0 0 0 0.1 0 0"/>
                  <geom name="left_hand" class="dark" type="ellipsoid" size="0.07 0.02 0.035" pos="0.18 0 0"/>
                </body>
              </body>
            </body>
          </body>
        </body>

        <body name="right_shoulder_pitch_link" pos="0.004 -0.1002 0.2478" euler="-0.2793 0 0">
          <joint name="right_shoulder_pitch_joint" range="-3.0892 2.6704"/>
          <inertial mass="0.718" pos="0 -0.0359 -0.0116" fullinertia="0.0004291 0.000453 0.000423 0.0000092 0.0000064 -0.0000226"/>
          <geom class="motor" type="sphere" size="0.042" pos="0 -0.035 -0.01"/>
          <body name="right_shoulder_roll_link" pos="0 -0.038 -0.0138" euler="0.2792 0 0">
            <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-2.2515 1.5882"/>
            <inertial mass="0.643" pos="-0.0002 -0.0073 -0.0632" fullinertia="0.0006177 0.0006912 0.0003894 0.000001 0.0000087 0.0000053"/>
            <geom size="0.033" fromto="0 -0.004 -0.02 0 -0.006 -0.1"/>
            <body name="right_shoulder_yaw_link" pos="0 -0.0062 -0.1032">
              <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618"/>
              <geom class="shoulder_yaw_mass" pos="0.0108 0.0029 -0.072" quat="0.687 -0.068 -0.096 0.717" size="0.0275 0.0297 0.0588"/>
              <geom class="solid" size="0.033" fromto="0 0 0 0.016 0 -0.08"/>
              <body name="right_elbow_link" pos="0.0158 0 -0.0805">
                <joint name="right_elbow_joint" range="-1.0472 2.0944"/>
                <geom class="elbow_mass" pos="0.065 -0.0045 -0.0101" quat="0.388 0.389 0.636 0.542" size="0.0244 0.0265 0.0389"/>
                <geom class="motor" type="cylinder" size="0.036" fromto="0 0.034 0 0 -0.034 0"/>
                <geom class="solid" size="0.03" fromto="0.01 0 -0.005 0.1 0 -0.01"/>
                <body name="right_wrist_roll_rubber_hand" pos="0.1 -0.0019 -0.01">
                  <joint name="right_wrist_roll_joint" axis="1 0 0" range="-1.9722 1.9722"/>
                  <inertial mass="0.357" pos="0.1079 -0.0016 0.002" fullinertia="0.000196 0.002003 0.001942 0.000004 -0.00004 -0.000002"/>
                  <geom size="0.028" fromto="0 0 0 0.1 0 0"/>
                  <geom name="right_hand" class="dark" type="ellipsoid" size="0.07 0.02 0.035" pos="0.18 0 0"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="left_hip_pitch" joint="left_hip_pitch_joint" class="hip_pitch_motor"/>
    <motor name="left_hip_roll" joint="left_hip_roll_joint" class="knee_motor"/>
    <motor name="left_hip_yaw" joint="left_hip_yaw_joint" class="yaw_motor"/>
    <motor name="left_knee" joint="left_knee_joint" class="knee_motor"/>
    <motor name="left_ankle_pitch" joint="left_ankle_pitch_joint" class="ankle_motor"/>
    <motor name="left_ankle_roll" joint="left_ankle_roll_joint" class="ankle_motor"/>
    <motor name="right_hip_pitch" joint="right_hip_pitch_joint" class="hip_pitch_motor"/>
    <motor name="right_hip_roll" joint="right_hip_roll_joint" class="knee_motor"/>
    <motor name="right_hip_yaw" joint="right_hip_yaw_joint" class="yaw_motor"/>
    <motor name="right_knee" joint="right_knee_joint" class="knee_motor"/>
    <motor name="right_ankle_pitch" joint="right_ankle_pitch_joint" class="ankle_motor"/>
    <motor name="right_ankle_roll" joint="right_ankle_roll_joint" class="ankle_motor"/>
    <motor name="waist_yaw" joint="waist_yaw_joint" class="yaw_motor"/>
    <motor name="left_shoulder_pitch" joint="left_shoulder_pitch_joint" class="arm_motor"/>
    <motor name="left_shoulder_roll" joint="left_shoulder_roll_joint" class="arm_motor"/>
    <motor name="left_shoulder_yaw" joint="left_shoulder_yaw_joint" class="arm_motor"/>
    <motor name="left_elbow" joint="left_elbow_joint" class="arm_motor"/>
    <motor name="left_wrist_roll" joint="left_wrist_roll_joint" class="arm_motor"/>
    <motor name="right_shoulder_pitch" joint="right_shoulder_pitch_joint" class="arm_motor"/>
    <motor name="right_shoulder_roll" joint="right_shoulder_roll_joint" class="arm_motor"/>
    <motor name="right_shoulder_yaw" joint="right_shoulder_yaw_joint" class="arm_motor"/>
    <motor name="right_elbow" joint="right_elbow_joint" class="arm_motor"/>
    <motor name="right_wrist_roll" joint="right_wrist_roll_joint" class="arm_motor"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.784 1 0 0 0  -0.1 0 0 0.3 -0.2 0  -0.1 0 0 0.3 -0.2 0  0  0.2 0.2 0 1.1 0  0.2 -0.2 0 1.1 0"/>
  </keyframe>
</mujoco>
