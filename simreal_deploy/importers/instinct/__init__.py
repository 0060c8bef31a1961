"""Project Instinct's exports: an Isaac Lab env.yaml, an actor, encoders and a normaliser."""
