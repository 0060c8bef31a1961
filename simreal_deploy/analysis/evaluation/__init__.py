"""Seeded rollouts of the deployed code in a simulated world, and what they show."""
