"""The demo, the calibration study and the papers' experiments."""
