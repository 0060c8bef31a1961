<!-- A G1's pelvis and legs.
     A link whose mass differs between G1s has an unseen box with its inertia, whose class gives the mass. -->
<mujoco>
  <inertial mass="3.814" pos="0 0 -0.076" fullinertia="0.01055 0.00931 0.00792 0 0 0"/>
  <site name="imu_in_pelvis" pos="0.0453 0 -0.0834"/>
  <geom name="pelvis" class="dark" type="sphere" size="0.068" pos="0 0 -0.08"/>

  <body name="left_hip_pitch_link" pos="0 0.0645 -0.1027">
    <joint name="left_hip_pitch_joint" range="-2.5307 2.8798" armature="0.0102"/>
    <inertial mass="1.35" pos="0.0027 0.0478 -0.0261" fullinertia="0.001811 0.001419 0.001281 0.000037 -0.000034 0.000171"/>
    <geom class="motor" type="cylinder" size="0.046" fromto="0 0 0 0 0.085 0"/>
    <body name="left_hip_roll_link" pos="0 0.052 -0.0305" euler="0 -0.1749 0">
      <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671" armature="0.0251"/>
      <inertial mass="1.52" pos="0.0298 -0.001 -0.0879" fullinertia="0.002377 0.002412 0.00166 -0.000004 -0.000391 0.000018"/>
      <geom class="solid" size="0.048" fromto="0.025 0 -0.01 0.025 0 -0.1"/>
      <body name="left_hip_yaw_link" pos="0.025 0 -0.1241">
        <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" armature="0.0102"/>
        <geom class="hip_yaw_mass" pos="-0.0577 -0.011 -0.1508" quat="0.601 0.158 0.223 0.751" size="0.0299 0.0439 0.1084"/>
        <geom name="left_thigh" class="left_leg" size="0.046" fromto="0 0 -0.02 -0.07 0 -0.16"/>
        <body name="left_knee_link" pos="-0.0783 0.0021 -0.1773" euler="0 0.1749 0">
          <joint name="left_knee_joint" range="-0.0873 2.8798" armature="0.0251"/>
          <geom class="knee_mass" pos="0.0055 0.004 -0.1207" quat="0.923 -0.033 0.016 0.382" size="0.0325 0.0349 0.1283"/>
          <geom class="motor" type="cylinder" size="0.044" fromto="0 -0.04 0 0 0.04 0"/>
          <geom name="left_shin" class="left_leg" size="0.036" fromto="0.01 0 -0.03 0 0 -0.255"/>
          <body name="left_ankle_pitch_link" pos="0 -0.0001 -0.3">
            <joint name="left_ankle_pitch_joint" range="-0.8727 0.5236" armature="0.0072"/>
            <inertial mass="0.074" pos="-0.0073 0 0.0111" fullinertia="0.0000084 0.0000189 0.0000126 0 -0.0000029 0"/>
            <geom class="motor" type="sphere" size="0.028" pos="0 0 -0.005"/>
            <body name="left_ankle_roll_link" pos="0 0 -0.0176">
              <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" armature="0.0072"/>
              <inertial mass="0.608" pos="0.0265 0 -0.0164" fullinertia="0.000223 0.001616 0.001667 0 0.000089 0"/>
              <geom class="motor" type="box" size="0.088 0.03 0.012" pos="0.035 0 -0.02"/>
              <geom name="left_foot_outer" class="left_leg" size="0.008" fromto="-0.05 0.025 -0.027 0.12 0.03 -0.027"/>
              <geom name="left_foot_inner" class="left_leg" size="0.008" fromto="-0.05 -0.025 -0.027 0.12 -0.03 -0.027"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </body>

  <body name="right_hip_pitch_link" pos="0 -0.0645 -0.1027">
    <joint name="right_hip_pitch_joint" range="-2.5307 2.8798" armature="0.0102"/>
    <inertial mass="1.35" pos="0.0027 -0.0478 -0.0261" fullinertia="0.001811 0.001419 0.001281 -0.000037 -0.000034 -0.000171"/>
    <geom class="motor" type="cylinder" size="0.046" fromto="0 0 0 0 -0.085 0"/>
    <body name="right_hip_roll_link" pos="0 -0.052 -0.0305" euler="0 -0.1749 0">
      <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.9671 0.5236" armature="0.0251"/>
      <inertial mass="1.52" pos="0.0298 0.001 -0.0879" fullinertia="0.002377 0.002412 0.00166 0.000004 -0.000391 -0.000018"/>
      <geom class="solid" size="0.048" fromto="0.025 0 -0.01 0.025 0 -0.1"/>
      <body name="right_hip_yaw_link" pos="0.025 0 -0.1241">
        <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" armature="0.0102"/>
        <geom class="hip_yaw_mass" pos="-0.0577 0.011 -0.1508" quat="0.751 0.223 0.158 0.601" size="0.0299 0.0439 0.1084"/>
        <geom name="right_thigh" class="right_leg" size="0.046" fromto="0 0 -0.02 -0.07 0 -0.16"/>
        <body name="right_knee_link" pos="-0.0783 -0.0021 -0.1773" euler="0 0.1749 0">
          <joint name="right_knee_joint" range="-0.0873 2.8798" armature="0.0251"/>
          <geom class="knee_mass" pos="0.0055 -0.004 -0.1207" quat="0.923 0.035 0.012 -0.382" size="0.0327 0.0347 0.1283"/>
          <geom class="motor" type="cylinder" size="0.044" fromto="0 0.04 0 0 -0.04 0"/>
          <geom name="right_shin" class="right_leg" size="0.036" fromto="0.01 0 -0.03 0 0 -0.255"/>
          <body name="right_ankle_pitch_link" pos="0 0.0001 -0.3">
            <joint name="right_ankle_pitch_joint" range="-0.8727 0.5236" armature="0.0072"/>
            <inertial mass="0.074" pos="-0.0073 0 0.0111" fullinertia="0.0000084 0.0000189 0.0000126 0 -0.0000029 0"/>
            <geom class="motor" type="sphere" size="0.028" pos="0 0 -0.005"/>
            <body name="right_ankle_roll_link" pos="0 0 -0.0176">
              <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" armature="0.0072"/>
              <inertial mass="0.608" pos="0.0265 0 -0.0164" fullinertia="0.000223 0.001616 0.001667 0 0.000089 0"/>
              <geom class="motor" type="box" size="0.088 0.03 0.012" pos="0.035 0 -0.02"/>
              <geom name="right_foot_outer" class="right_leg" size="0.008" fromto="-0.05 -0.025 -0.027 0.12 -0.03 -0.027"/>
              <geom name="right_foot_inner" class="right_leg" size="0.008" fromto="-0.05 0.025 -0.027 0.12 0.03 -0.027"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </body>
</mujoco>
