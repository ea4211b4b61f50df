"""How well methods agree with the labels: the tables and plots of a report."""

import math
from collections.abc import Sequence

from monai_retina.evaluation.scores import Cells, Study, column, completed
from monai_retina.evaluation.task import Task
from monai_retina.lesions.scoring import SIZES_UM
from monai_retina.reports.blocks import Gallery, Headline, Picture, Section, Table, Text
from monai_retina.reports.pictures import embed_plot, new_plot
from monai_retina.reports.wording import count, decimals_for, full_title, is_empty, show

FAILURE_RULE = (
    "A failed or missing prediction gets the worst scores (0, and a false discovery rate of 1), "
    "so that no method gains by failing."
)


def score_headlines(task: Task, study: Study) -> list[Headline]:
    """Each method's Dice; or, for a single method, all its rates."""
    if len(study.methods) == 1:
        return [_headline(rate, study.methods[0], rate) for rate in reversed(task.score_columns)]
    return [_headline(f"Dice of {means['method']}", means, "dice") for means in study.methods]


def methods_table(task: Task, study: Study) -> list[Cells]:
    """The papers' table: mean (SD) over images."""
    return [
        {"method": means["method"]}
        | {rate: f"{show(means[f'{rate}_mean'], 4)} ({show(means[f'{rate}_sd'], 4)})" for rate in task.score_columns}
        | {name: means[name] for name in ("images", "failed", "missing")}
        for means in study.methods
    ]


def score_sections(task: Task, study: Study, *, plots: Sequence[Picture] = ()) -> list[Section]:
    """The sections that the study has figures for."""
    if not study.methods:
        return []
    rules = ["Mean (standard deviation) over images.", FAILURE_RULE]
    rules.append("Where nothing is labelled, Dice is 1 if nothing is predicted, and otherwise 0.")
    if study.methods[0]["subjects"] < 2:
        rules.append("Intervals and tests need two or more subjects, named in the manifest's subject column.")
    sections = [Section("Scores", [Text(" ".join(rules)), Table(methods_table(task, study))])]
    if study.paired_tests:
        sections.append(_paired_tests(study))
    if study.pooled:
        sections.append(_pooled(task, study))
    return [*sections, _agreement(study, plots)]


def bland_altman_plot(study: Study) -> Picture:
    """One panel for each method, all on the same axes."""
    columns = min(len(study.methods), 3)
    rows = -(-len(study.methods) // columns)
    figure, _ = new_plot(rows, columns, size_inches=(2.2 + 3.4 * columns, 3.3 * rows))
    for axes in figure.axes[len(study.methods) :]:
        axes.remove()
    for axes, agreement in zip(figure.axes, study.agreement, strict=True):
        done = completed(study.scores[agreement["method"]])
        pairs = list(
            zip(column(done, f"manual_{study.amount}"), column(done, f"predicted_{study.amount}"), strict=True)
        )
        axes.sharex(figure.axes[0])
        axes.sharey(figure.axes[0])
        axes.axhline(0, color="#9aa6b0", linewidth=0.8)
        axes.scatter([(a + b) / 2 for a, b in pairs], [b - a for a, b in pairs], s=16, color="#14566e", alpha=0.6, lw=0)
        for name, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            axes.axhline(agreement[name], color="#c2571a", linestyle=style, linewidth=1.2)
        axes.set_title(agreement["method"], parse_math=False, fontsize=11)
        axes.set_xlabel(f"{full_title(study.amount)}, mean of both")
    figure.supylabel("Predicted − manual", fontsize=10)
    return embed_plot(
        figure, "One dot an image. The solid line is the bias; the dashed ones are the limits of agreement."
    )


def _headline(label: str, means: Cells, rate: str) -> Headline:
    interval = _span(means[f"{rate}_ci_low"], means[f"{rate}_ci_high"], 3)
    unfinished = means["failed"] + means["missing"]
    details = [f"95% interval {interval}" if interval else f"mean of {count(means['images'], 'image')}"]
    if unfinished:
        details.append(f"{unfinished:,} failed or missing")
    return Headline(label, show(means[f"{rate}_mean"], 4), "\n".join(details), warning=bool(unfinished))


def _span(low: float, high: float, decimals: int) -> str:
    return "" if is_empty(low) else f"{show(low, decimals)} to {show(high, decimals)}"


def _left_out(cells: Cells) -> str:
    return f"leaves out {cells['left_out']:,} failed or missing, so may be too good" if cells["left_out"] else ""


def _p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else show(p, 3)


def _paired_tests(study: Study) -> Section:
    text = (
        "Each subject gives one difference in mean Dice, so more images of one subject do not make a result surer. "
        "The p values are two-sided, and corrected for the number of pairs by Holm's method."
    )
    if study.methods[0]["subjects"] < 6:
        text += " With under six subjects Wilcoxon's test cannot reach 0.05."
    rows = [
        {name: test[name] for name in ("method", "against", "subjects")}
        | {
            "Difference in Dice": show(test["difference"], 4),
            "95% interval": _span(test["ci_low"], test["ci_high"], 4),
            "Wilcoxon p": _p_value(test["wilcoxon_p_holm"]),
            "Paired t test p": _p_value(test["t_test_p_holm"]),
        }
        for test in study.paired_tests
    ]
    return Section("Paired tests by subject", [Text(text), Table(rows)])


def _pooled(task: Task, study: Study) -> Section:
    text = (
        "All pixels of all images together. A lesion is found if the prediction overlaps it, and a predicted one is "
        "false if it overlaps none. Sizes are diameters, and need a scale for every image."
    )
    if any(
        means["failed"] + means["missing"] > pooled["left_out"]
        for means, pooled in zip(study.methods, study.pooled, strict=True)
    ):
        text += (
            " In a failed or missing prediction every pixel is wrong, every lesion missed, and the false ones unknown."
        )
    sizes = {"any": ""}
    for size, (least, most) in SIZES_UM.items():
        sizes[f"{least} to {most} µm" if most < math.inf else f"{least} µm or more"] = f"{size}_"
    lesions = [
        {
            "method": pooled["method"],
            "size": title,
            "Labelled lesions": pooled[f"manual_{size}lesions"],
            "found": pooled[f"found_{size}lesions"],
            "false": pooled[f"false_{size}lesions"],
        }
        for title, size in sizes.items()
        for pooled in study.pooled
        if not is_empty(pooled[f"manual_{size}lesions"])
    ]
    rates = [
        {"method": pooled["method"]}
        | {rate: show(pooled[rate], 4) for rate in task.score_columns}
        | {"flags": _left_out(pooled)}
        for pooled in study.pooled
    ]
    return Section("Pooled, and lesion by lesion", [Text(text), Table(rates), Table(lesions)])


def _agreement(study: Study, plots: Sequence[Picture]) -> Section:
    text = (
        "Bias is the mean of predicted minus manual, with its 95% interval over subjects. "
        "About 95% of images should differ by an amount within the Bland–Altman limits (bias ± 1.96 SD)."
    )
    decimals = min(decimals_for(column(study.agreement, "manual_mean")) + 1, 3)
    rows = [
        {
            "method": cells["method"],
            "images": cells["images"],
            "Manual mean": show(cells["manual_mean"], decimals),
            "bias": show(cells["bias"], decimals),
            "95% interval": _span(cells["bias_ci_low"], cells["bias_ci_high"], decimals),
            "Limits of agreement": _span(cells["lower_limit"], cells["upper_limit"], decimals),
            "flags": _left_out(cells),
        }
        for cells in study.agreement
    ]
    return Section(
        f"Agreement in {full_title(study.amount).lower()}", [Text(text), Table(rows), Gallery(plots, wide=True)]
    )
