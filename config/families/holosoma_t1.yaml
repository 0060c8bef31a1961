format: 1
title: holosoma on a T1
extends: holosoma_g1
needs_joints: [Left_Knee_Pitch, Waist, Left_Hand_Roll]
values:
  default_pose:
    {Shoulder_Pitch: 0.2, Left_Shoulder_Roll: -1.35, Right_Shoulder_Roll: 1.35, Left_Elbow_Yaw: -0.5, Right_Elbow_Yaw: 0.5,
     Hip_Pitch: -0.2, Knee_Pitch: 0.4, Ankle_Pitch: -0.25}
  ang_vel_scale: 1
  joint_vel_scale: 0.1
