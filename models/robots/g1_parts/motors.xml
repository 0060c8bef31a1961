<!-- The 29 motors, in the vendor's order, and a pose to stand in. The hip rolls with a knee's motor. -->
<mujoco>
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
    <motor name="waist_roll" joint="waist_roll_joint" class="waist_motor"/>
    <motor name="waist_pitch" joint="waist_pitch_joint" class="waist_motor"/>
    <motor name="left_shoulder_pitch" joint="left_shoulder_pitch_joint" class="arm_motor"/>
    <motor name="left_shoulder_roll" joint="left_shoulder_roll_joint" class="arm_motor"/>
    <motor name="left_shoulder_yaw" joint="left_shoulder_yaw_joint" class="arm_motor"/>
    <motor name="left_elbow" joint="left_elbow_joint" class="arm_motor"/>
    <motor name="left_wrist_roll" joint="left_wrist_roll_joint" class="arm_motor"/>
    <motor name="left_wrist_pitch" joint="left_wrist_pitch_joint" class="wrist_motor"/>
    <motor name="left_wrist_yaw" joint="left_wrist_yaw_joint" class="wrist_motor"/>
    <motor name="right_shoulder_pitch" joint="right_shoulder_pitch_joint" class="arm_motor"/>
    <motor name="right_shoulder_roll" joint="right_shoulder_roll_joint" class="arm_motor"/>
    <motor name="right_shoulder_yaw" joint="right_shoulder_yaw_joint" class="arm_motor"/>
    <motor name="right_elbow" joint="right_elbow_joint" class="arm_motor"/>
    <motor name="right_wrist_roll" joint="right_wrist_roll_joint" class="arm_motor"/>
    <motor name="right_wrist_pitch" joint="right_wrist_pitch_joint" class="wrist_motor"/>
    <motor name="right_wrist_yaw" joint="right_wrist_yaw_joint" class="wrist_motor"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.784 1 0 0 0  -0.1 0 0 0.3 -0.2 0  -0.1 0 0 0.3 -0.2 0  0 0 0  0.2 0.2 0 1.1 0 0 0  0.2 -0.2 0 1.1 0 0 0"/>
  </keyframe>
</mujoco>
