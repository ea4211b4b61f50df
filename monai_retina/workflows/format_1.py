"""The migration of a format 1 bundle's configs. Its weights need none.

The stored files give the model and every setting. The shipped bundle of the same kind gives the wiring between them:
datasets, loaders, engines and handlers.
"""

import json
import re
from typing import Any

from monai_retina.shipped import BUNDLES, OVERLAYS

Json = dict[str, Any]

NEW_NAMES = {
    "tasks.Cones": "cones.task.Cones",
    "tasks.Lesions": "lesions.task.Lesions",
    "parts.LateFusionNet": "networks.LateFusionNet",
    "parts.cones.MosaicNet": "networks.MosaicNet",
    "parts.forest.Forest": "networks.Forest",
    "parts.patch_cnn.PatchNet": "networks.PatchNet",
    "parts.FastInferer": "inferers.FastInferer",
    "parts.TiledInferer": "inferers.TiledInferer",
    "parts.lesions.MirrorInferer": "inferers.MirrorInferer",
    "parts.patch_cnn.PatchInferer": "inferers.PixelPatchInferer",
    "parts.ConvMuon": "optimizers.ConvMuon",
    "parts.WarmDecay": "optimizers.WarmDecay",
    "parts.MeanTaskDice": "handlers.TaskDice",
    "parts.RandDropModalityd": "transforms.RandDropModalityd",
    "parts.cones.ToWorkingGridd": "transforms.LoadMosaicd",
    "parts.cones.RandViewd": "transforms.RandMosaicViewd",
    "parts.lesions.AlignModalitiesd": "transforms.LoadFundusd",
    "parts.lesions.RandViewd": "transforms.RandFundusViewd",
    "parts.lesions.DropDoubtfuld": "transforms.DropUnsupportedd",
    "parts.lesions.FillHolesd": "transforms.FillSmallHolesd",
    **{
        f"parts.cones.{name}": f"transforms.{name}"
        for name in (
            *("NormaliseContrastd", "RandDegraded", "RandNoiseModalityd"),
            *("Smoothd", "FindPeaksd", "MergeTwinsd", "ExtendedMaximad", "ToFilePointsd"),
        )
    },
    **{
        f"parts.lesions.{name}": f"transforms.{name}"
        for name in (
            *("RelativeBrightnessd", "FillMarginsd", "EqualiseLocallyd", "RandLightingd"),
            *("ToFileMaskd", "OpenMaskd", "CloseMaskd"),
        )
    },
}
"""The classes that kept their arguments, or whose arguments `_component` renames."""

_NOW_IN_THE_LOADER = {
    "parts.lesions.CentralFieldd": {"share": "field_share"},
    "parts.lesions.ToWorkingGridd": {name: name for name in ("field_px", "channels", "by_scale", "enlarge")},
    "parts.cones.HeatMapd": {"share": "heat_share", "sigma_px": "heat_sigma_px"},
    "parts.patch_cnn.ScaleRanged": {},
}
_GONE = (
    "parts.lesions.CentralFieldd",
    "parts.lesions.ToWorkingGridd",
    "parts.cones.HeatMapd",
    "parts.lesions.ToPredictiond",
)
_OLD_WIRING = (
    *("bundle_root", "network", "cases", "saver", "evaluator", "train_rows", "tune_rows", "log_dir"),
    *("train_cases", "tune_cases", "batches", "lr_handler", "curves", "trainer", "cases#task"),
)
_NEW_KEYS = (
    *("bundle_root", "dataset_dir", "traceback", "num_workers", "classes", "out_channels", "modality_facts", "rows"),
    *("keep_doubtful", "network", "datalist", "dataset", "dataloader", "saver", "handlers", "evaluator"),
    *("partition", "val_interval", "schedule_by_epoch", "train", "validate", "datalist#labelled", "saver#allow_seen"),
)
_OWN_HANDLERS = ("@saver", "@lr_handler", "@curves")


def from_format_1(files: dict[str, Json]) -> dict[str, Json]:
    """Format 2 of a bundle's configs, by name."""
    if _old_class(files["train"]["trainer"]) == "parts.forest.ForestTrainer":
        kind = "lesion_forest"
    else:
        kind = "cone_detection" if _old_class(files["train"]["task"]) == "tasks.Cones" else "lesion_network"
    migrated = {}
    for name, old in files.items():
        shipped = json.loads((BUNDLES / kind / "configs" / f"{name}.json").read_text(encoding="utf-8"))
        loader = _loader_arguments(old) | {"modality_facts": "@modality_facts"}
        if kind != "cone_detection":
            loader["screen"] = False
        if kind != "lesion_forest":
            loader["classes"] = "@classes"
        new = {key: value for key, value in shipped.items() if key in _NEW_KEYS}
        new |= {key: _migrate(value, loader) for key, value in old.items() if key not in _OLD_WIRING}
        if "imports" in new:
            new["imports"] = [line for line in old["imports"] if "monai_retina.parts" not in line] + ["$import pathlib"]
        if "trainer" in old:
            _carry_training(old, new)
        elif "evaluator" in old:
            _carry_engine(old["evaluator"], new["evaluator"], new["handlers"], "val_handlers")
        migrated[name] = {key: new[key] for key in (*shipped, *new) if key in new}
    return migrated


def _old_class(value: Any) -> str:
    return value.get("_target_", "").removeprefix("monai_retina.") if isinstance(value, dict) else ""


def _loader_arguments(value: Any) -> Json:
    """The arguments of the steps that have become part of loading, wherever they stand."""
    if not isinstance(value, dict | list):
        return {}
    renames = _NOW_IN_THE_LOADER.get(_old_class(value), {})
    arguments = {new: dict(value)[old] for old, new in renames.items() if old in value}
    if _old_class(value) == "parts.lesions.CentralFieldd":
        arguments.setdefault("field_share", 0.75)
    if _old_class(value) == "parts.patch_cnn.ScaleRanged":
        arguments["allow_missing_keys"] = False
    for item in value.values() if isinstance(value, dict) else value:
        arguments |= _loader_arguments(item)
    return arguments


def _migrate(value: Any, loader: Json) -> Any:
    if isinstance(value, list):
        return [_migrate(item, loader) for item in value if _old_class(item) not in _GONE]
    if isinstance(value, dict):
        return _component(_old_class(value), {key: _migrate(item, loader) for key, item in value.items()}, loader)
    if isinstance(value, str) and value.startswith("$"):
        value = re.sub(r"@(bundle_root|output_dir)\b", r"pathlib.Path(@\1)", value)
        return value.replace("choose_device()", "torch.device('cuda' if torch.cuda.is_available() else 'cpu')")
    return value


def _component(old_class: str, arguments: Json, loader: Json) -> Json:
    if old_class == "parts.Sigmoidd":
        return {"_target_": "Activationsd", "keys": "pred", "sigmoid": True}
    if old_class == "parts.patch_cnn.ScaleRanged":
        return {"_target_": "ScaleIntensityd", "keys": "image", "minv": -1, "maxv": 1, "channel_wise": True}
    if old_class == "parts.MaskedLoss":
        if not arguments.get("dice_weight"):
            return {"_target_": "torch.nn.BCEWithLogitsLoss"}
        dice = {"lambda_dice": arguments["dice_weight"], "smooth_nr": 1, "smooth_dr": 1}
        return {"_target_": "DiceFocalLoss", "sigmoid": True, "batch": True, "gamma": 0, **dice}
    if old_class in ("parts.cones.ToWorkingGridd", "parts.lesions.AlignModalitiesd"):
        renames = {"modalities": "keys", "method": "alignment", "allow_missing": "allow_missing_keys"}
        arguments = {renames.get(name, name): value for name, value in arguments.items()} | loader
    if old_class in ("parts.LateFusionNet", "parts.cones.MosaicNet"):
        arguments["out_channels"] = "@out_channels"
    if old_class in NEW_NAMES:
        arguments["_target_"] = f"monai_retina.{NEW_NAMES[old_class]}"
    return arguments


def _carry_training(old: Json, new: Json) -> None:
    """Keep what an overlay had changed in the old trainer, its batches and its validation."""
    train, validate, trainer = new["train"], new["validate"], old["trainer"]
    if _old_class(trainer) == "parts.forest.ForestTrainer":
        train["trainer"] |= {key: value for key, value in trainer.items() if key not in ("_target_", "cases")}
        return
    train["inferer"] = _migrate(trainer.get("inferer", {"_target_": "SimpleInferer"}), {})
    train["trainer"]["_target_"] = trainer["_target_"]
    _carry_engine(trainer, train["trainer"], train["handlers"], "train_handlers")
    _carry_engine(old["evaluator"], validate["evaluator"], validate["handlers"], "val_handlers")
    validate["key_metric"] = _migrate(old["evaluator"].get("key_val_metric"), {})
    new["schedule_by_epoch"] = old["lr_handler"].get("epoch_level", True)
    new["val_interval"] = old["curves"].get("validate_every", 1)
    if _old_class(old["batches"]) == "parts.patch_cnn.PatchBatches":
        overlay = json.loads((OVERLAYS / "sd_cnn.json").read_text(encoding="utf-8"))
        train |= {key.removeprefix("train#"): value for key, value in overlay.items() if key.startswith("train#")}


def _carry_engine(old: Json, new: Json, handlers: list[Any], handlers_key: str) -> None:
    wiring = ("_target_", "cases", "train_data_loader", "inferer", "postprocessing", "decollate", "key_val_metric")
    new |= {key: _migrate(value, {}) for key, value in old.items() if key not in (*wiring, handlers_key)}
    for handler in old.get(handlers_key, []):
        if handler not in _OWN_HANDLERS and _old_class(handler) != "parts.Progress":
            handlers.append(_migrate(handler, {}))
