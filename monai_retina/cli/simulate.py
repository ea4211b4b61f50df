"""`simulate`: labelled images for either job."""

from typing import Any

from monai_retina.cli import simulate_cones, simulate_lesions
from monai_retina.cli.options import Parser, add_command, add_out
from monai_retina.lesions.simulator import GROWTHS


def add_arguments(parser: Parser) -> None:
    jobs = parser.add_subparsers(dest="job", required=True)
    cones = add_command(jobs, "cones", "confocal + split-detector pairs")
    cones.add_argument("--images", type=int, metavar="N", help="for each subject")
    lesions = add_command(jobs, "lesions", "infrared + autofluorescence pairs")
    lesions.add_argument("--visits", type=int, metavar="N", help="for each subject")
    lesions.add_argument("--months", type=float, help="from the first visit to the last")
    lesions.add_argument("--growth", choices=GROWTHS)
    for job, kinds in ((cones, simulate_cones.CHOICES), (lesions, simulate_lesions.CHOICES)):
        add_out(job)
        job.add_argument("--subjects", type=int, metavar="N")
        job.add_argument("--size", type=int, metavar="PX", help="each image's side")
        job.add_argument("--kind", help=f"one of {', '.join(kinds)}")
        job.add_argument("--seed", type=int)


def run(job: str, **options: Any) -> int:
    return simulate_cones.run(**options) if job == "cones" else simulate_lesions.run(**options)
