"""One foot's time on the ground, and how far it is to be believed."""

from simreal_deploy.estimation.legs import FootMeasurement

TOUCHING = 0.25  # of a foot's even share of the weight; at the whole share it is planted
FOOT_NOISE = 0.05  # m/s, of a planted foot
LANDING = 0.08  # s in which a foot that has touched down comes to rest
LEAST_TRUST = 0.05  # so that a robot which barely rests on its feet is still corrected
BRUSH = 0.03  # s: a shorter touch may be a jerk of the leg in the air
STEP = 0.8  # s: a longer stance is standing
LEARNING = 0.5  # 1/s: a step teaches a tenth of its rebound, if it lasts 0.2 s


class Stance:
    """A soft foot sinks in at once as it lands, and comes back up while it is being believed.

    Left alone, that reads as a steady descent. But on any terrain a foot leaves the ground at
    the height at which it met it, so what the estimate makes of that height measures the error.
    """

    def __init__(self) -> None:
        self.age = 0.0
        """s on the ground; zero in the air."""
        self._climb = self._speed = 0.0

    def follow(self, load: float, speed: float, elapsed: float) -> float:
        """`speed` is the foot's own, upward, as estimated.

        As a step ends, returns the m/s by which feet rise faster than was thought; else zero.
        """
        climb = (speed + self._speed) / 2 * elapsed
        self._speed = speed
        # On average, it lands and leaves halfway between two looks.
        if load > TOUCHING:
            self._climb = self._climb + climb if self.age else climb / 2
            self.age += elapsed
            return 0.0
        age = self.age
        self.age = 0.0
        if not BRUSH < age < STEP:
            return 0.0
        return -LEARNING * (self._climb + climb / 2)

    def variance(self, footing: FootMeasurement) -> float:
        """(m/s)^2 of what this foot says of the base's velocity."""
        trust = min((footing.load - TOUCHING) / (1 - TOUCHING), 1.0) * min(self.age / LANDING, 1.0)
        return (FOOT_NOISE / max(trust, LEAST_TRUST)) ** 2 + footing.rocking**2
