"""Images as typed inputs: what training did to each frame, and which frames a network gets."""
