"""The command's arguments."""

import argparse
from collections.abc import Callable
from pathlib import Path

from .. import __version__
from ._apply import predict, validate
from ._commands import check, extract
from ._scan import scan
from ._study import study

_EXIT_CODES = """exit codes:
  0  done
  1  bad input; nothing was written
  2  wrong arguments
  3  done, but some cases have a problem
  130  interrupted; the same command resumes an extraction or a study"""


def parser() -> argparse.ArgumentParser:
    """Return the parser, whose result has the function to ``run``."""
    root = argparse.ArgumentParser(
        "skradiomics",
        description="From scans and contours to features, and to a validated model.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action="version", version=f"skradiomics {__version__}")
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], bool], summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            run.__name__,
            help=summary,
            description=summary,
            epilog=_EXIT_CODES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        added.set_defaults(run=run)
        added.add_argument("-q", "--quiet", action="store_true", help="show no progress bar")
        return added

    scanning = command(scan, "Pair the images and masks in a folder tree, as a cohort sheet.")
    scanning.add_argument(
        "folder", type=Path, help="DICOM, nnU-Net, BraTS, BIDS, or files that are named alike"
    )
    scanning.add_argument(
        "-o",
        "--output",
        type=Path,
        default="cohort.csv",
        help=".csv or .xlsx (default: %(default)s)",
    )
    scanning.add_argument("--roi", nargs="+", metavar="NAME", help="keep only these contours")
    scanning.add_argument("--modality", nargs="+", help="keep only these, such as CT, PT or T1w")
    scanning.add_argument(
        "--only", choices=["dicom", "files"], help="what to list, of a folder that has both"
    )

    checking = command(check, "Open every case, and report its geometry and its problems.")
    _add_input(checking)
    checking.add_argument(
        "-o", "--output", type=Path, help=".html, with pictures, or .csv or .xlsx"
    )

    extracting = command(extract, "Measure every case, and write a table of features.")
    _add_input(extracting)
    extracting.add_argument(
        "-o",
        "--output",
        type=Path,
        default="features.csv",
        help=".csv or .xlsx (default: %(default)s)",
    )
    _add_settings(extracting)

    studying = command(study, "Compare models of an outcome, and write the best with a report.")
    _add_input(studying, "a cohort sheet or a table of features (.csv, .tsv, .xlsx)")
    studying.add_argument(
        "-o",
        "--output",
        type=Path,
        default="study",
        metavar="FOLDER",
        help="(default: %(default)s)",
    )
    _add_outcome(studying, required=True)
    _add_models(studying)
    _add_settings(studying)

    validating = command(validate, "Score a saved model on new patients, and write a report.")
    _add_model_file(validating)
    _add_input(validating, "a cohort sheet or a table of features (.csv, .tsv, .xlsx)")
    validating.add_argument(
        "-o",
        "--output",
        type=Path,
        default="validation",
        metavar="FOLDER",
        help="(default: %(default)s)",
    )
    _add_outcome(validating, required=False)

    predicting = command(predict, "Write a saved model's prediction for each case.")
    _add_model_file(predicting)
    _add_input(predicting, "a sheet (.csv, .tsv, .xlsx), a DICOM folder, or one image")
    predicting.add_argument(
        "-o", "--output", type=Path, default="risk.csv", help=".csv or .xlsx (default: %(default)s)"
    )
    predicting.add_argument(
        "--horizon", type=float, metavar="TIME", help="the time of a survival model's risk"
    )
    return root


def _add_outcome(parser: argparse.ArgumentParser, required: bool) -> None:
    outcome = parser.add_argument_group(
        "the outcome" if required else "the outcome, if not as in training"
    )
    outcome.add_argument(
        "--outcome",
        required=required,
        metavar="COLUMN",
        help="classes, numbers, or whether there was an event",
    )
    outcome.add_argument("--time", metavar="COLUMN", help="the time of the event or of censoring")
    outcome.add_argument(
        "--horizon",
        type=float,
        metavar="TIME",
        help="the time at which to judge risks, in that unit",
    )
    outcome.add_argument(
        "--positive",
        nargs="+",
        metavar="VALUE",
        help="the positive class or the event, unless yes or 1",
    )
    outcome.add_argument(
        "--negative", nargs="+", metavar="VALUE", help="the other, if it is several"
    )
    outcome.add_argument("--site", metavar="COLUMN", help="each patient's hospital or scanner")
    if required:
        outcome.add_argument(
            "--task",
            choices=["classification", "regression"],
            help="for grades, which can be either",
        )


def _add_models(parser: argparse.ArgumentParser) -> None:
    models = parser.add_argument_group("the models")
    models.add_argument(
        "--clinical", nargs="+", default=[], metavar="COLUMN", help="such as age sex stage"
    )
    models.add_argument(
        "--features",
        nargs="+",
        metavar="COLUMN",
        help="those of a table, where * is any text (default: the radiomic names)",
    )
    models.add_argument(
        "--volume", metavar="COLUMN", help="the volume, if a table's has another name"
    )
    models.add_argument(
        "--quantlets", action="store_true", help="add the intensities' distribution"
    )
    models.add_argument(
        "--ellipsoid", action="store_true", help="add the gradients of a PET's uptake"
    )
    models.add_argument(
        "--habitats",
        type=int,
        nargs="?",
        const=3,
        metavar="N",
        help="add N sub-regions (default: 3)",
    )
    models.add_argument("--delta", metavar="BASELINE", help="add the changes since this visit")
    models.add_argument(
        "--leave-site-out",
        action="store_true",
        help="hold out one site at a time, in place of folds",
    )
    models.add_argument(
        "--repeats", type=int, default=3, metavar="N", help="of the 5 folds (default: %(default)s)"
    )
    models.add_argument(
        "--save",
        choices=["radiomics", "clinical", "combined"],
        help="the model to write (default: the best)",
    )


def _add_model_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, help="a file from 'skradiomics study', or from save_model"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="RISK",
        help="from which a case counts as positive (default: the model's own)",
    )
    parser.add_argument(
        "--force", action="store_true", help="take scans and values unlike those of training"
    )
    parser.add_argument(
        "--trusted", action="store_true", help="open a file that can run code, such as joblib's"
    )


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache", type=Path, metavar="FOLDER", help="keep measured cases here for later runs"
    )
    parser.add_argument(
        "--pyradiomics",
        type=Path,
        metavar="FILE",
        help="a PyRadiomics parameter file, in place of the settings below",
    )
    settings = parser.add_argument_group("settings")
    settings.add_argument("--frame", type=int, metavar="N", help="that of a 4D scan, from 0")
    settings.add_argument(
        "--normalize", choices=["zscore", "percentiles"], help="rescale each scan"
    )
    settings.add_argument(
        "--spacing",
        type=float,
        nargs="+",
        metavar="MM",
        help="resample: one size, two in the plane, or three",
    )
    settings.add_argument("--interpolation", choices=["linear", "cubic", "nearest"])
    settings.add_argument(
        "--round", action="store_true", default=None, help="round after resampling, as for CT"
    )
    settings.add_argument("--lower", type=float, help="leave out lower intensities")
    settings.add_argument("--upper", type=float, help="leave out higher intensities")
    bins = settings.add_mutually_exclusive_group()
    bins.add_argument("--bins", type=int, help="the number of grey levels (default: 64)")
    bins.add_argument("--bin-width", type=float, metavar="WIDTH", help="or their width")
    settings.add_argument(
        "--families", nargs="+", metavar="NAME", help="such as morph stat cm (default: all)"
    )
    settings.add_argument(
        "--aggregation", nargs="+", metavar="NAME", help="such as 2D_avg (default: 3D_avg)"
    )


def _add_input(
    parser: argparse.ArgumentParser, what: str = "a cohort sheet (.csv, .tsv, .xlsx), or one image"
) -> None:
    parser.add_argument("input", type=Path, help=what)
    parser.set_defaults(mask=None)
    if what.endswith("one image"):
        parser.add_argument("mask", type=Path, nargs="?", help="that image's mask")
    parser.add_argument(
        "-j",
        "--jobs",
        type=int,
        metavar="N",
        help="workers (default: one for each core, as far as memory allows)",
    )
    parser.add_argument(
        "--label",
        action="append",
        help="a mask's label or contour name, or a sheet's column of them; 1+2, or --label twice, "
        "joins labels; 'all' measures each",
    )
    parser.add_argument("--modality", nargs="+", help="only these of a sheet's, such as CT or t1")
    parser.add_argument("--keep-going", action="store_true", help="go on without the bad cases")
    parser.add_argument(
        "--no-suv", dest="suv", action="store_false", help="keep a DICOM PET's stored units"
    )
    reading = parser.add_argument_group("for what the files leave open: one value, or a column")
    reading.add_argument("--align", help="index: voxel for voxel; world: by coordinates")
    reading.add_argument("--channel", help="red, green, blue, luminance, or a number from 0")
    reading.add_argument("--pixel-size", nargs="+", metavar="MM", help="that of pictures")
    reading.add_argument("--series", help="a DICOM series' number, description, modality or UID")
    reading.add_argument(
        "--times", nargs="+", metavar="SECONDS", help="a 4D scan's frame times, or their interval"
    )
    sheet = parser.add_argument_group("for a sheet whose layout is not found by itself")
    sheet.add_argument("--columns", nargs=2, metavar=("IMAGE", "MASK"), help="the columns of paths")
    sheet.add_argument("--id", metavar="COLUMN", help="the column of patient ids")
    sheet.add_argument(
        "--row", metavar="COLUMN", help="the column that tells a patient's rows apart"
    )
    sheet.add_argument("--sheet", metavar="NAME", help="the worksheet")
    sheet.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    sheet.add_argument("--encoding", default="utf-8-sig", help="that of a text file, if not UTF-8")
