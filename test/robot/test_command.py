from support.guards import motor_command

from simreal_deploy import RobotState


def test_the_total_torque_is_the_motors_law(arm):
    state = RobotState.zeros(arm)
    state.joint_pos = 0.5
    state.joint_vel = 1
    command = motor_command(arm, target_pos=[1, 0], target_vel=3, torque=0.25, kp=10, kd=2)
    assert command.total_torque(state).tolist() == [5 + 4 + 0.25, -5 + 4 + 0.25]


def test_a_blend_lies_between_two_commands(arm):
    blend = motor_command(arm, kp=8).blend(motor_command(arm, target_pos=4), 0.25)
    assert blend.data[:, 0].tolist() == [1, 0, 0, 6, 0]
