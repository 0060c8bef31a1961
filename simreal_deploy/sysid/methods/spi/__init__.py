"""SPI (sampling-based parameter identification): fits a walking robot on clips with contact."""
