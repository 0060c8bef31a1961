"""The control loop on the plant, alone or batched, and the executor that runs many."""
