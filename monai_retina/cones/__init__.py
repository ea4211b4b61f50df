"""Cone mosaics as arrays: peaks, matching, measures and the simulator."""
