"""Whether the robot is on its feet at all."""

MEMORY = 0.3  # s: about a step, over which the feet of any gait bear the whole weight
LET_GO, TAKE_UP = 0.35, 0.5  # of the weight; far from 1, as motors misjudge their torque
MAX_FLIGHT = 1.0  # s: a jump of 1.2 m
MAX_SHARE = 3.0  # of the weight, so that one look at an impact does not decide


class Support:
    """The accelerometer feels all that holds the robot up, and the legs only the ground.

    What is left over is a rope, a hand or the robot's belly. In a jump, nothing is left over.
    """

    def __init__(self) -> None:
        self.share = 1.0
        """Of the weight, lately on the feet."""
        self.held = False
        """It hangs, lies or is carried."""
        self._flight = 0.0

    def follow(self, on_feet: float, felt: float, elapsed: float, *, touching: bool) -> None:
        """`on_feet` and `felt` are upward forces, over the robot's weight."""
        share = 1 + max(-MAX_SHARE, min(MAX_SHARE, on_feet - felt))
        self.share += min(elapsed / MEMORY, 1.0) * (share - self.share)
        self._flight = 0.0 if touching else self._flight + elapsed
        self.held = self._flight > MAX_FLIGHT or self.share < (TAKE_UP if self.held else LET_GO)
