"""A gamepad on a Joy topic, in the layout of game_controller_node."""

import threading

from sensor_msgs.msg import Joy

A = 0
B = 1
X = 2
Y = 3
L1 = 9
R1 = 10
DOWN = 12
L2 = "l2"


class Pad:
    """Repeats its state, as game_controller_node does."""

    def __init__(self, node, topic="joy"):
        self._publisher = node.create_publisher(Joy, topic, 10)
        self._unplugged = threading.Event()
        self.set()
        self._thread = threading.Thread(target=self._repeat, daemon=True)
        self._thread.start()

    def set(self, *buttons, forward=0.0):
        axes = [0.0, forward, 0.0, 0.0, -float(L2 in buttons), 0.0]
        self._message = Joy(axes=axes, buttons=[int(each in buttons) for each in range(21)])

    def _repeat(self):
        while not self._unplugged.wait(0.05):
            self._publisher.publish(self._message)

    def unplug(self):
        self._unplugged.set()
        self._thread.join()
