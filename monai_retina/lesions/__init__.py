"""Atrophic lesions as arrays: features, clean-up, scores, measures, progression and the simulator."""
