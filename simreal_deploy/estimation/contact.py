"""Contact detection: each foot's stance phase, and whether the feet support the robot at all."""

from simreal_deploy.estimation.leg_odometry import FootMeasurement

CONTACT_LOAD = 0.25  # of `weight / feet`, from which a foot is in contact
FOOT_NOISE = 0.05  # m/s, of a fully loaded foot
LANDING_TIME = 0.08  # s in which a foot that has touched down comes to rest
MIN_CONFIDENCE = 0.05  # so that a robot which barely rests on its feet is still corrected
MIN_STANCE = 0.03  # s: a shorter contact may be a jerk of the leg in the air
MAX_STANCE = 0.8  # s: a longer stance is standing
REBOUND_GAIN = 0.5  # 1/s: a stance of 0.2 s corrects a tenth of the error in the rebound
MAX_RISE = 0.03  # m over a stance; no foot is that soft

SUPPORT_TIME = 0.3  # s: about a step, over which the feet of any gait bear the whole weight
# Fractions of the weight, with hysteresis. They are far from 1, as motors misjudge their torque.
SUSPENDED_BELOW = 0.35
SUPPORTED_FROM = 0.5
MAX_FLIGHT = 1.0  # s: a jump of 1.2 m
MAX_IMBALANCE = 3.0  # weights, so that one sample of an impact does not decide


class StancePhase:
    """Tracks one foot's contact, and the bias that a soft foot gives to the vertical velocity.

    A soft foot compresses at touchdown, while its measurement has little weight, and rebounds
    during the stance, while it has much. That reads as a steady descent of the base. On any
    terrain, though, a foot lifts off at the height at which it touched down. Its estimated rise
    over the stance therefore measures the bias. A large rise or fall does not count: on stairs,
    a sole tips over an edge, and a leg that is jerked upward can pass for loaded.
    """

    def __init__(self) -> None:
        self.duration = 0.0
        """s since touchdown; zero in the air."""
        self._rise = 0.0
        self._speed = 0.0

    def update(self, load: float, speed: float, elapsed: float) -> float:
        """`speed` is the foot's estimated upward velocity, m/s.

        At lift-off, returns the correction of the rebound, -REBOUND_GAIN * rise, in m/s.
        Otherwise it returns zero.
        """
        rise = (speed + self._speed) / 2 * elapsed
        self._speed = speed
        # On average, touchdown and lift-off are halfway between two updates.
        if load > CONTACT_LOAD:
            self._rise = self._rise + rise if self.duration else rise / 2
            self.duration += elapsed
            return 0.0
        duration = self.duration
        self.duration = 0.0
        risen = self._rise + rise / 2
        if not MIN_STANCE < duration < MAX_STANCE or abs(risen) > MAX_RISE:
            return 0.0
        return -REBOUND_GAIN * risen

    def variance(self, foot: FootMeasurement) -> float:
        """(m/s)^2 of this foot's measurement: (FOOT_NOISE / confidence)^2 + rocking^2."""
        loaded = min((foot.load - CONTACT_LOAD) / (1 - CONTACT_LOAD), 1.0)
        landed = min(self.duration / LANDING_TIME, 1.0)
        return (FOOT_NOISE / max(loaded * landed, MIN_CONFIDENCE)) ** 2 + foot.rocking**2


class SupportDetector:
    """Detects a robot that hangs, lies or is carried.

    The accelerometer measures every force that holds the robot up, and the legs only the ground's.
    The difference comes from a rope, a hand or the robot's belly, and is zero in a jump:

        fraction = low_pass(1 + (foot_force - m specific_force) / (m g)).
    """

    def __init__(self) -> None:
        self.fraction = 1.0
        """The fraction of the weight that the feet have lately been responsible for."""
        self.suspended = False
        self._flight_time = 0.0

    def update(self, on_feet: float, total: float, elapsed: float, *, touching: bool) -> None:
        """`on_feet` and `total` are upward forces, divided by the robot's weight."""
        fraction = 1 + max(-MAX_IMBALANCE, min(MAX_IMBALANCE, on_feet - total))
        self.fraction += min(elapsed / SUPPORT_TIME, 1.0) * (fraction - self.fraction)
        self._flight_time = 0.0 if touching else self._flight_time + elapsed
        threshold = SUPPORTED_FROM if self.suspended else SUSPENDED_BELOW
        self.suspended = self._flight_time > MAX_FLIGHT or self.fraction < threshold
