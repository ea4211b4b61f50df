"""Measure retinal disease from two imaging modalities at once, with MONAI bundles."""

import os

__version__ = "0.2.0.dev0"

# MLflow reports usage to its makers unless told not to, and importing MONAI imports MLflow.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
