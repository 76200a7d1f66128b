"""What a training set can be asked for. Light to import, so that `emasam --help` can list it."""

from enum import StrEnum

FINETUNE = "finetune"
TRAINING_FORMATS = {"nnunet": "nnU-Net v2", "coco": "COCO", "yolo": "YOLO", FINETUNE: "emasam finetune"}
DEFAULT_FOLDS = 5


class Include(StrEnum):
    ACCEPTED = "accepted"
    """Outlines that a person accepted or painted."""
    VISIBLE = "visible"
    """Also the model's own, where it was sure."""
