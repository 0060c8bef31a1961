# Stairs all around the start, and nothing else. It fits any floating base whose floor is a plane.
format: 1
stairs:
  rise: {uniform: [0.1, 0.18]}
  run: {uniform: [0.28, 0.35]}
  distance: {uniform: [1.0, 1.5]}
