"""Follow the atrophy of an eye over its visits: registration, change from visit to visit, and growth per year."""

from monai_retina.lesions.progression.changes import Change
from monai_retina.lesions.progression.eye import Progression, follow_classes, follow_eye
from monai_retina.lesions.progression.series import Visit

__all__ = ["Change", "Progression", "Visit", "follow_classes", "follow_eye"]
