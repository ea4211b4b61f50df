"""How well methods agree with the labels: the tables and plots of a report."""

from collections.abc import Sequence

from monai_retina.evaluation.scores import Study, column, completed
from monai_retina.evaluation.task import Cells, Task, class_cell
from monai_retina.reports.blocks import Gallery, Headline, Picture, Section, Table, Text
from monai_retina.reports.pictures import embed_plot, new_plot
from monai_retina.reports.wording import count, decimals_for, full_title, is_empty, left_out_flag, show

FAILURE_RULE = (
    "A failed or missing prediction gets the worst scores (0, and a false discovery rate of 1), "
    "so that no method gains by failing."
)


def score_headlines(task: Task, studies: Sequence[Study]) -> list[Headline]:
    """The Dice of each method and class; or, where there is only one, all its rates."""
    match [(study, means) for study in studies for means in study.methods]:
        case [(_, means)]:
            return [_headline(rate, means, rate) for rate in reversed(list(task.worst_scores))]
        case several:
            return [_headline(_titled(f"Dice of {means['method']}", study), means, "dice") for study, means in several]


def methods_table(task: Task, studies: Sequence[Study]) -> list[Cells]:
    """The papers' table: mean (SD) over images."""
    return [
        {"method": means["method"], **class_cell(study.class_name)}
        | {rate: f"{show(means[f'{rate}_mean'], 4)} ({show(means[f'{rate}_sd'], 4)})" for rate in task.worst_scores}
        | {name: means[name] for name in ("images", "failed", "missing", "doubtful")}
        for study in studies
        for means in study.methods
    ]


def score_sections(task: Task, studies: Sequence[Study], *, plots: Sequence[Picture] = ()) -> list[Section]:
    """The sections that the studies have figures for. `plots` are none, or one for each study."""
    if not studies:
        return []
    rules = ["Mean (standard deviation) over images.", FAILURE_RULE]
    if any(means["doubtful"] for means in studies[0].methods):
        rules.append("A doubtful draft is scored as any other.")
    rules.append("Where nothing is labelled, Dice is 1 if nothing is predicted, and otherwise 0.")
    if studies[0].methods[0]["subjects"] < 2:
        rules.append("Intervals and tests need two or more subjects, named in the manifest's subject column.")
    sections = [Section("Scores", [Text(" ".join(rules)), Table(methods_table(task, studies))])]
    for place, study in enumerate(studies):
        if study.paired_tests:
            sections.append(_paired_tests(study))
        if study.pooled:
            sections.append(_pooled(task, study))
        sections.append(_agreement(study, plots[place : place + 1]))
    return sections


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
        axes.set_title(_titled(agreement["method"], study), parse_math=False, fontsize=11)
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


def _titled(title: str, study: Study) -> str:
    return f"{title}: {study.class_name}" if study.class_name else title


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
    return Section(_titled("Paired tests by subject", study), [Text(text), Table(rows)])


def _pooled(task: Task, study: Study) -> Section:
    with_failures = any(
        means["failed"] + means["missing"] > pooled["left_out"]
        for means, pooled in zip(study.methods, study.pooled, strict=True)
    )
    blocks = task.pooled_blocks(study.pooled, with_failures=with_failures)
    return Section(_titled("Pooled over all images", study), blocks)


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
            "flags": left_out_flag(cells["left_out"]),
        }
        for cells in study.agreement
    ]
    title = _titled(f"Agreement in {full_title(study.amount).lower()}", study)
    return Section(title, [Text(text), Table(rows), Gallery(plots, wide=True)])
