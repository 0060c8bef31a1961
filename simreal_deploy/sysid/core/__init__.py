"""What every method shares: parameters, data, open-loop replay and uncertainty."""
