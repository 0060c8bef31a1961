"""SPI: fits a robot that walks, on short clips with contact."""
