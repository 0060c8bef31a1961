"""Every topic of ours, with its type and quality of service."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, Joy, JoyFeedback
from std_msgs.msg import Float64MultiArray, String
from visualization_msgs.msg import MarkerArray

try:
    from tf2_msgs.msg import TFMessage
except ImportError:  # every ROS installation has it, but the community wheels do not
    TFMessage = None

# All publishers are reliable, so that any subscriber matches and the recorder misses nothing.
# They keep only their last messages, so a subscriber that hangs never holds one up.
HISTORY = 1000


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    kind: Any
    latched: bool = False
    foreign: bool = False
    """Others publish it, perhaps several at once and perhaps best effort."""

    restless: bool = False
    """Latched, but it may change at every tick."""

    def qos(self, depth: int, *, reliable: bool = True) -> QoSProfile:
        return QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL
            if self.latched
            else DurabilityPolicy.VOLATILE,
        )

    def is_remapped(self, node: Any) -> bool:
        plain = node.resolve_topic_name(self.name, only_expand=True)
        return bool(node.resolve_topic_name(self.name) != plain)

    def publisher(self, node: Any) -> Any:
        depth = 1 if self.latched and not self.restless else HISTORY
        return node.create_publisher(self.kind, self.name, self.qos(depth))

    def subscribe(
        self, node: Any, callback: Callable[[Any], None], depth: int = 1, *, raw: bool = False
    ) -> Any:
        """For the control path: best effort, as waiting for a lost message would delay the next."""
        return node.create_subscription(
            self.kind, self.name, callback, self.qos(depth, reliable=self.latched), raw=raw
        )


JOINT_STATES = Topic("joint_states", JointState)
IMU = Topic("imu/data", Imu)
IMU_ODOM = Topic("imu/odom", Odometry)
ODOM = Topic("odom", Odometry)
APPLIED_COMMAND = Topic("joint_command/applied", JointState)
APPLIED_GAINS = Topic("joint_gains/applied", JointState, latched=True, restless=True)
GROUND_TRUTH = Topic("sim/ground_truth", Odometry)
CLOCK = Topic("/clock", Clock, foreign=True)
MODE = Topic("mode", String, latched=True)
ROBOT_INFO = Topic("robot/info", String, latched=True)
ACTIVE_POLICY = Topic("policy/active", String, latched=True)
TF = Topic("tf", TFMessage, foreign=True)
ROBOT_DESCRIPTION = Topic("robot_description", String, latched=True)
MARKERS = Topic("robot/markers", MarkerArray, latched=True)
POLICY_REQUEST = Topic("policy/request", Float64MultiArray)
FRAME = Topic("robot/frame", Float64MultiArray)

COMMAND = Topic("joint_command", JointState)
GAINS = Topic("joint_gains", JointState, latched=True)
POLICY_INPUT = Topic("policy/input", Float64MultiArray)
OBSERVATION = Topic("policy/observation", Float64MultiArray)
ACTION = Topic("policy/action", Float64MultiArray)
PROFILE = Topic("policy/profile", String, latched=True)
ALIVE = Topic("policy/alive", String)
FOLLOWED_TWIN = Topic("twin/followed", JointState)

TWIN_JOINTS = Topic("twin/joints", JointState)
TWIN_POSE = Topic("twin/pose", PoseStamped)
TWIN_JOINT_GAP = Topic("twin/joint_correction", JointState)
TWIN_BASE_GAP = Topic("twin/base_correction", WrenchStamped)
TWIN_ESTIMATE = Topic("twin/estimate", Float64MultiArray)

RECORDER_READY = Topic("recorder/ready", String, latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, foreign=True)
GOAL_POSE = Topic("goal_pose", PoseStamped, foreign=True)
JOY = Topic("joy", Joy, foreign=True)
RUMBLE = Topic("joy/set_feedback", JoyFeedback, foreign=True)
EMULATED_REMOTE = Topic("sim/remote", Joy, foreign=True)
PRESENCE = Topic("operator/present", String, foreign=True)


def cmd_vel(*, stamped: bool) -> Topic:
    return Topic("cmd_vel", TwistStamped if stamped else Twist, foreign=True)


def recorded(*, stamped_cmd_vel: bool) -> list[Topic]:
    """Those of the robot and the policy end with the one that each node makes last."""
    return [
        *(JOINT_STATES, IMU, IMU_ODOM, ODOM, APPLIED_COMMAND, APPLIED_GAINS, GROUND_TRUTH, CLOCK),
        *((TF, MARKERS) if TF.kind else ()),
        *(COMMAND, GAINS, POLICY_INPUT, OBSERVATION, ACTION, FOLLOWED_TWIN),
        *(TWIN_JOINTS, TWIN_POSE, TWIN_JOINT_GAP, TWIN_BASE_GAP, TWIN_ESTIMATE),
        *(cmd_vel(stamped=stamped_cmd_vel), GOAL_POSE, JOY, DIAGNOSTICS),
        *(ACTIVE_POLICY, MODE, ROBOT_INFO, PROFILE),
    ]
