"""What a config's `run` calls. Each workflow takes its components from that config, and knows no task by name."""

from monai_retina.workflows.launch import bundle_root, cross_validate, evaluate, predict, train

__all__ = ["bundle_root", "cross_validate", "evaluate", "predict", "train"]
