# How forks spell their settings, for configs that no description in families/ covers (docs/families.md).
# Patterns are regular expressions for a key in lower case, with `_` between its words and levels.
format: 1
settings:
  action_scale:
    - actions?_scales?(_pos)?
    - (pos|position|joint|dof|leg|act)_actions?_scales?
    - (policy_|rl_)?(act|actions?|action_pos|joint_position_action)_scal(e|ing)(_factor)?
    - scales?_actions?
  network:
    - (onnx_)?(policy|model|actor|checkpoint|ckpt|onnx|jit)(_checkpoint|_model)?_(path|file|name|filename)s?
    - policy|model|checkpoint|onnx|load_model|policy_onnx
  kp:
    - (rl|policy|ctrl|walk|run)_(kps?|stiffness)|kps?_(walk|rl|policy|run)
    - (joints?_|dof_|motor_|default_|leg_|pd_)?(kps?|stiffness(es)?|p_gains?)(_gains?|_list|_values|_joints?|_isaac|_lab)?
  kd:
    - (rl|policy|ctrl|walk|run)_(kds?|damping)|kds?_(walk|rl|policy|run)
    - (joints?_|dof_|motor_|default_|leg_|pd_)?(kds?|dampings?|d_gains?)(_gains?|_list|_values|_joints?|_isaac|_lab)?
  default_pose:
    - (default|nominal)(_sim|_policy|_isaac|_lab)?(_joints?|_dofs?)?_(angles?|pos|pose|positions?|q|qpos)(_isaac|_isaaclab|_lab|_gym|_sim|_policy)?
    - (joints?|dofs?|q|qpos)_(default|nominal)(_angles?|_pos|_positions?)?|default_(motor_angles|joints|angles_mujoco)
    - (init|initial|home|stand|standing)(_state)?(_joints?|_dofs?)_(angles?|pos|positions?)|init_state|(stand|home)_(pos|pose|angles)|init_angles
    - actions?_offsets?|joint_position_action_offset
  policy_joints:
    - (policy|model|isaac|isaaclab|isaac_lab|isaacgym|lab|gym|train|training|active|action|rl|controlled)_(joints?|dofs?)(_names?|_order|_list)?
    - (joint|dof)_(names|order)_(policy|isaac|isaaclab|lab|gym|train)
    - action_(indices|idx|joint_ids)|active_joint_idx
  joint_names:
    - (joints?|dofs?)(_names?|_list|_order)?|joint_controller_names
    - (mujoco|mj|sim|robot|real|sdk|motor)_(joints?|dofs?)(_names?|_order)?|joint_names_(mujoco|sim|real)
  motors:
    - (leg_)?(joint|dof|policy)_?(2|to)_?motor(_idx|_index|_indices|_map)?|joint_(ids_map|mapping|map|index_map)|motor_(idx|indices|ids|map)
    - (\w+_)?(isaac|isaaclab|lab|gym|policy|sim|mujoco|mj|sdk|real|usd|urdf)_?(2|to)_?(isaac|isaaclab|lab|gym|policy|sim|mujoco|mj|sdk|real|usd|urdf)(_\w+)?|policy_index_map
  period:
    - (policy|rl|step|infer|inference)_(dt|period|timestep)
    - (control|ctrl)_(dt|period|timestep)
    - (sim_|simulation_|simulate_|physics_)?(dt|timestep|time_step)
  rate:
    - (policy|rl|infer|inference)_(rate|freq|frequency|hz)
    - (control|ctrl|loop|update)_(rate|freq|frequency|frequecy|hz)
  decimation: ['(control_|ctrl_|policy_)?decimation|n_substeps|frame_skip']
  num_actions: ['(num|n)_(actions?|acts?)|(actions?|act|output)_(size|dim|num)']
  observation_size:
    - (num_)?(single|one_step)_(obs|observations?)(_size|_dim)?
    - (num|n)_(obs|observations?)|(obs|observations?|input)_(size|dim|num)
  history_length:
    - (num_)?(obs_|observation_|actor_obs_)?(history|hist)(_len|_length|_size|_steps)?|frame_stacks?|frames?|num_obs_frames?|obs_buffer_size|num_include_obs_steps
  lin_vel_scale:
    - (obs_)?(base_)?lin(ear)?_vel(ocity)?_scales?|(obs_|observations?_)?scales?_(base_)?lin(ear)?_vel(ocity)?|normalization_lin_vel
  ang_vel_scale:
    - (obs_)?(base_)?(ang(ular)?_vel(ocity)?(_b)?|omega|gyro)_scales?|(obs_|observations?_)?scales?_(base_)?(ang(ular)?_vel(ocity)?|omega|gyro)|normalization_ang_vel
  gravity_scale:
    - (proj(ected)?_)?gravity_scales?|(obs_|observations?_)?scales?_(proj(ected)?_)?gravity(_b)?|normalization_gravity
  euler_scale: ['(quat|euler)_scales?|(obs_|observations?_)?scales?_(quat|euler)']
  joint_pos_scale:
    - (obs_)?(dof|joint)_(pos|position|err)(_rel)?_scales?|(obs_|observations?_)?scales?_(dof|joint)_(pos|position)(_rel)?|normalization_dof_pos
  joint_vel_scale:
    - (obs_)?(dof|joint)_vel(ocity)?(_rel)?_scales?|(obs_|observations?_)?scales?_(dof|joint)_vel(ocity)?(_rel)?|normalization_dof_vel
  command_scale: ['(cmd|commands?)_scales?|(obs_|observations?_)?scales?_(cmd|commands?)']
  height_command: ['height_(cmd|command)|(cmd|command)_height']
  term_order: ['observations?(_names|_terms|_order|_list)?|obs(_names|_terms|_order|_list)?', '(obs|observations?)_(policy|actor)(_terms)?']
  hip_scale: ['hip_(scale_)?reduction(_factor)?']
  wheel_action_scale: ['(vel|velocity|wheel)(_vel)?_(action_)?scale|action_scale_(vel|wheel)']
  action_clip: ['clip_actions?|actions?_clip(_value)?']
  action_low: ['clip_actions?_(lower|min)|actions?_(limit|clip)_(lower|min)']
  action_high: ['clip_actions?_(upper|max)|actions?_(limit|clip)_(upper|max)']
  observation_clip: ['clip_(obs|observations?)|(obs|observations?)_clip']
  gait_period: ['(gait|phase|clock)_(period|cycle|cycle_time)|cycle_time|phase_params_period']
  gait_frequency: ['(gait|phase|step)_freq(uency|uencies)?']
  gait_standstill: ['(cmd|command|stand_com|stand)_threshold']
  max_command: ['max_(cmd|commands?)|(cmd|commands?)_(max|limits?)']
  vx_range: ['(ranges?|limits?)_(lin_vel_x|vx)|(lin_vel_x|vx)_(range|limits?)']
  vy_range: ['(ranges?|limits?)_(lin_vel_y|vy)|(lin_vel_y|vy)_(range|limits?)']
  wz_range: ['(ranges?|limits?)_(ang_vel_(z|yaw)|wz|vyaw)|(ang_vel_(z|yaw)|wz|vyaw)_(range|limits?)']
labels:
  lin_vel: (base_)?lin_vel(_b)?
  ang_vel: (base_|imu_)?(ang_vel|angular_velocity|gyro)(_b|_body)?
  gravity: (projected_)?gravity(_vec|_b|_orientation)?
  euler: (base_)?(euler|rpy)\w*
  cmd: (keyboard_)?(velocity_|vel_|base_velocity_)?(commands?|cmd)(_vel)?
  dof_pos: (dof|joint)_pos(_rel)?
  dof_vel: (dof|joint)_vel(_rel)?
  action: (last_|prev_|previous_)?actions?
  phase: (gait_)?(phase|clock)(_2)?
elsewhere: rewards?|noise|domain_rand|randomization|terrain|critic|privileged|runner|algorithm|viewer|prepare|fixed|fix_stand|passive|stand_?up
harmless: topic|interface|net|ip|port|addr|domain|msg_type|xml|scene|urdf|mjcf|viewer|render|headless|video|logs?|print|debug|plot|record|seed|device|joystick|joy|gamepad|keyboard|(simulation|sim|run)_duration|(cmd|commands?)_init|init_(cmd|commands?)
vital: actions?|obs|observations?|kps?|kds?|gains?|filter|delay|offsets?
usual:
  - {period: 0.02, action_scale: 0.25, lin_vel_scale: 2, ang_vel_scale: 0.25, joint_pos_scale: 1, joint_vel_scale: 0.05, gravity_scale: 1, euler_scale: 1, command_scale: [$lin_vel_scale, $lin_vel_scale, $ang_vel_scale]}
  - {lin_vel_scale: 1, ang_vel_scale: 1, joint_vel_scale: 1, command_scale: [1, 1, 1]}
  - {lin_vel_scale: 2, ang_vel_scale: 0.25, joint_vel_scale: 0.05, command_scale: [1, 1, 1]}
orders:
  - [gravity, ang_vel, cmd, dof_pos, dof_vel, action]
  - [cmd, gravity, ang_vel, dof_pos, dof_vel, action]
  - [ang_vel, gravity, dof_pos, dof_vel, action, cmd]
  - [ang_vel, cmd, gravity, dof_pos, dof_vel, action]
  - [gravity, cmd, dof_pos, dof_vel, action]
  - [ang_vel, euler, cmd, dof_pos, dof_vel, action]
  - [cmd, ang_vel, euler, dof_pos, dof_vel, action]
  - [cmd, lin_vel, ang_vel, gravity, dof_pos, dof_vel, action]
  - [cmd, ang_vel, gravity, dof_pos, dof_vel, action, phase]
  - [phase, cmd, ang_vel, euler, dof_pos, dof_vel, action]
  - [phase, cmd, dof_pos, dof_vel, action, ang_vel, gravity]
  - [lin_vel, ang_vel, gravity, cmd, dof_pos, dof_vel, action, phase]
