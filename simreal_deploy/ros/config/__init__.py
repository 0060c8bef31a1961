"""What a run consists of: its options, its DDS settings and its launch description."""
