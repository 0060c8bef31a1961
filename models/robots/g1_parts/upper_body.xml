<!-- The waist, torso and arms of a G1 with 29 joints.
     A link whose mass differs between G1s has an unseen box with its inertia, whose class gives the mass. -->
<mujoco>
  <body name="waist_yaw_link">
    <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618" armature="0.0102"/>
    <inertial mass="0.214" pos="0.0035 0.0002 0.018" fullinertia="0.0001067 0.0001042 0.0001625 0.0000027 -0.0000076 -0.0000002"/>
    <geom class="motor" type="cylinder" size="0.05" fromto="0 0 -0.03 0 0 0.09"/>
    <body name="waist_roll_link" pos="-0.004 0 0.044">
      <joint name="waist_roll_joint" axis="1 0 0" range="-0.52 0.52" armature="0.0072"/>
      <inertial mass="0.086" pos="0 0 0" fullinertia="0.000007079 0.000006339 0.000008245 0 0 0"/>
      <body name="torso_link">
        <joint name="waist_pitch_joint" range="-0.52 0.52" armature="0.0072"/>
        <inertial mass="7.817" pos="0.002 0.0003 0.1846" fullinertia="0.1216 0.1098 0.0275 0 -0.0037 0"/>
        <site name="imu_in_torso" pos="-0.0396 -0.0022 0.1479"/>
        <geom name="chest" class="solid" type="box" size="0.066 0.085 0.1" pos="0.005 0 0.14"/>
        <geom name="shoulders" class="solid" size="0.066" fromto="0.005 -0.04 0.24 0.005 0.04 0.24"/>
        <geom class="motor" size="0.028" fromto="0 0 0.28 0 0 0.36"/>
        <geom name="head" class="dark" size="0.066" fromto="0.01 0 0.385 0.01 0 0.42"/>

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
                <body name="left_wrist_roll_link" pos="0.1 0.0019 -0.01">
                  <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.9722 1.9722"/>
                  <inertial mass="0.085" pos="0.0171 0.0005 0" fullinertia="0.00004822 0.00003723 0.00005482 -0.00000425 0.00000001 0"/>
                  <geom class="motor" type="cylinder" size="0.031" fromto="0 0 0 0.02 0 0"/>
                  <body name="left_wrist_pitch_link" pos="0.038 0 0">
                    <joint name="left_wrist_pitch_joint" range="-1.6144 1.6144" armature="0.0043"/>
                    <geom class="wrist_pitch_mass" pos="0.023 -0.0011 -0.0011" quat="0.25 0.661 0.293 0.644" size="0.0226 0.0226 0.0464"/>
                    <geom size="0.028" fromto="0 0 0 0.046 0 0"/>
                    <body name="left_wrist_yaw_link" pos="0.046 0 0">
                      <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.6144 1.6144" armature="0.0043"/>
                      <inertial mass="0.255" pos="0.0708 0.0002 0.0016" fullinertia="0.0001504 0.0006431 0.0005601 0.0000376 -0.000003 0.0000038"/>
                      <geom name="left_hand" class="dark" type="ellipsoid" size="0.07 0.02 0.035" pos="0.09 0 0"/>
                    </body>
                  </body>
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
                <body name="right_wrist_roll_link" pos="0.1 -0.0019 -0.01">
                  <joint name="right_wrist_roll_joint" axis="1 0 0" range="-1.9722 1.9722"/>
                  <inertial mass="0.085" pos="0.0171 -0.0005 0" fullinertia="0.00004822 0.00003723 0.00005482 0.00000425 0.00000001 0"/>
                  <geom class="motor" type="cylinder" size="0.031" fromto="0 0 0 0.02 0 0"/>
                  <body name="right_wrist_pitch_link" pos="0.038 0 0">
                    <joint name="right_wrist_pitch_joint" range="-1.6144 1.6144" armature="0.0043"/>
                    <geom class="wrist_pitch_mass" pos="0.023 0.0011 -0.0011" quat="0.644 0.293 0.661 0.25" size="0.0226 0.0226 0.0464"/>
                    <geom size="0.028" fromto="0 0 0 0.046 0 0"/>
                    <body name="right_wrist_yaw_link" pos="0.046 0 0">
                      <joint name="right_wrist_yaw_joint" axis="0 0 1" range="-1.6144 1.6144" armature="0.0043"/>
                      <inertial mass="0.255" pos="0.0708 -0.0002 0.0016" fullinertia="0.0001504 0.0006431 0.0005601 -0.0000376 -0.000003 -0.0000038"/>
                      <geom name="right_hand" class="dark" type="ellipsoid" size="0.07 0.02 0.035" pos="0.09 0 0"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </body>
</mujoco>
