"""From the values that a PET series stores to SUV by body weight."""

import math
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from .._volume import UnreadableError
from ._frames import Frame

_PHILIPS_SUV_SCALE = 0x70531000
_PHILIPS_ACTIVITY_SCALE = 0x70531009
_DECAY_REFERENCE = {"GE": 0x0009100D, "SIEMENS": 0x00711022}
_UNIT_CODES = {"Bq/ml": "BQML", "g/ml{SUVbw}": "GML"}
_DAY = 86400
_EARLIEST = -3600  # a dynamic scan begins a little before the injection
_MOST_HALF_LIVES = 10


def suv_factors(frames: list[Frame]) -> np.ndarray:
    """Return what each frame's rescaled values must be multiplied by."""
    earliest: dict[str, datetime] = {}
    for frame in frames:
        if start := frame.acquired():
            series = frame.get("SeriesInstanceUID")
            earliest[series] = min(start, earliest.get(series, start))
    return np.array([_factor(f, earliest.get(f.get("SeriesInstanceUID"))) for f in frames])


def _cannot(reason: str) -> UnreadableError:
    return UnreadableError(
        f"its values cannot be converted to SUV: {reason}. Export the series with its dose and "
        "patient data, or pass suv=False to keep the stored units."
    )


def _lacks(keyword: str) -> UnreadableError:
    from pydicom.tag import Tag

    return _cannot(f"{keyword} {Tag(keyword)} is missing")


def _positive(source: Any, keyword: str) -> float:
    value = float(source.get(keyword) or 0)
    if not value > 0:
        raise _lacks(keyword)
    return value


def _factor(frame: Frame, earliest: datetime | None) -> float:
    units = frame.get("Units")
    if units is None and (codes := frame.get("MeasurementUnitsCodeSequence")):
        units = _UNIT_CODES.get(codes[0].CodeValue, codes[0].CodeValue)
    if units is None:
        raise _lacks("Units")
    corrections = frame.get("CorrectedImage", "ATTN")
    if "ATTN" not in corrections or frame.get("AttenuationCorrected") == "NO":
        raise UnreadableError(
            "it is not corrected for attenuation (0028,0051), so it has no SUV. Give the corrected "
            "series, or pass suv=False to keep the stored units."
        )
    if units == "BQML":
        return 1000 * _weight(frame) / _decayed_dose(frame, earliest)
    if units == "GML":
        kind = frame.get("SUVType", "BW")
        return 1.0 if kind == "BW" else _weight(frame) / _reference_mass(frame, kind)
    if units == "CM2ML":
        area = 71.84 * _weight(frame) ** 0.425 * _height(frame) ** 0.725  # Du Bois, in cm²
        return 1000 * _weight(frame) / area
    if units == "CNTS" and "PHILIPS" in frame.get("Manufacturer", "").upper():
        if scale := float(frame.get(_PHILIPS_ACTIVITY_SCALE, 0)):
            return scale * 1000 * _weight(frame) / _decayed_dose(frame, earliest)
        if scale := float(frame.get(_PHILIPS_SUV_SCALE, 0)):
            return scale
    raise _cannot(f"Units (0054,1001) is {units}, which is not calibrated")


def _weight(frame: Frame) -> float:
    """Return the weight in kg; some systems write grams."""
    weight = _positive(frame, "PatientWeight")
    return weight / 1000 if weight >= 1000 else weight


def _height(frame: Frame) -> float:
    """Return the height in cm; the standard has metres."""
    height = _positive(frame, "PatientSize")
    return height if height > 3 else 100 * height


def _reference_mass(frame: Frame, kind: str) -> float:
    """Return the lean or ideal mass in kg; for a sex of "other", the mean of the two formulas."""
    weight, height = _weight(frame), _height(frame)
    ratio = (weight / height) ** 2
    bmi = 1e4 * weight / height**2
    masses = {
        "LBM": (1.10 * weight - 120 * ratio, 1.07 * weight - 148 * ratio),
        "LBMJAMES128": (1.10 * weight - 128 * ratio, 1.07 * weight - 148 * ratio),
        "LBMJANMA": (9270 * weight / (6680 + 216 * bmi), 9270 * weight / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    if kind not in masses:
        raise _cannot(f"SUVType (0054,1006) is {kind}, which is not known for g/ml")
    male, female = masses[kind]
    mass = {"M": male, "F": female, "O": (male + female) / 2}.get(frame.get("PatientSex"))
    if mass is None:
        raise _lacks("PatientSex")
    if mass <= 0:
        raise _cannot(f"the formula for {kind} gives no mass at this weight and height")
    return mass


def _decayed_dose(frame: Frame, earliest: datetime | None) -> float:
    """Return the injected activity in Bq at the time that the values refer to."""
    drugs = frame.get("RadiopharmaceuticalInformationSequence")
    if drugs is None:
        raise _lacks("RadiopharmaceuticalInformationSequence")
    drug = Frame(frame.header, frame.index, [drugs[0]])
    dose = _positive(drug, "RadionuclideTotalDose")
    dose *= 1e6 if dose < 1e4 else 1  # enhanced PET, and some other systems, write MBq
    if frame.get("DecayCorrection") == "ADMIN":
        return dose
    half_life = _positive(drug, "RadionuclideHalfLife")
    elapsed = _since_injection(drug, _reference_time(frame, earliest, half_life), half_life)
    return dose * 0.5 ** (elapsed / half_life)


def _reference_time(frame: Frame, earliest: datetime | None, half_life: float) -> datetime:
    if corrected_to := frame.stamp("DecayCorrectionDateTime"):
        return corrected_to
    correction = "NONE" if frame.get("DecayCorrected") == "NO" else frame.get("DecayCorrection")
    if correction == "NONE":
        return _mean_activity_time(frame, half_life)
    if correction != "START":
        raise _lacks("DecayCorrection")
    maker = frame.get("Manufacturer", "").upper()
    for name, tag in _DECAY_REFERENCE.items():
        if maker.startswith(name) and (private := frame.stamp(tag)):
            return private
    series = frame.moment("SeriesDate", "SeriesTime")
    if series and (earliest is None or series <= earliest + timedelta(seconds=1)):
        return series
    # A series time after the acquisition is that of some later processing.
    if frame.get("FrameReferenceTime") is None:
        raise _lacks("FrameReferenceTime" if series else "SeriesTime")
    offset = timedelta(milliseconds=float(frame.get("FrameReferenceTime")))
    # GE counts that offset to the frame's start, and the others to its mean activity.
    return (
        _start(frame) if maker.startswith("GE") else _mean_activity_time(frame, half_life)
    ) - offset


def _start(frame: Frame) -> datetime:
    start = frame.acquired()
    if start is None:
        raise _lacks("AcquisitionTime")
    return start


def _mean_activity_time(frame: Frame, half_life: float) -> datetime:
    """Return when the activity equalled its mean over the frame."""
    milliseconds = frame.get("FrameAcquisitionDuration") or _positive(frame, "ActualFrameDuration")
    rate = math.log(2) / half_life
    decay = rate * float(milliseconds) / 1000
    return _start(frame) + timedelta(seconds=math.log(-decay / math.expm1(-decay)) / rate)


def _since_injection(drug: Frame, reference: datetime, half_life: float) -> float:
    longest = _MOST_HALF_LIVES * half_life
    dated = drug.stamp("RadiopharmaceuticalStartDateTime")
    if dated and _EARLIEST <= (elapsed := (reference - dated).total_seconds()) <= longest:
        return elapsed
    # The date is absent, or anonymising has shifted it. The time of day settles the matter only
    # for a nuclide that is gone within a few days.
    injected = dated or drug.moment("SeriesDate", "RadiopharmaceuticalStartTime")
    if injected is None:
        raise _lacks("RadiopharmaceuticalStartTime")
    if half_life > _DAY / 3:
        raise _cannot("RadiopharmaceuticalStartDateTime (0018,1078) gives no plausible day")
    elapsed = ((reference - injected).total_seconds() - _EARLIEST) % _DAY + _EARLIEST
    if elapsed > longest:
        raise _cannot(f"the injection is recorded {elapsed / 3600:.1f} hours before the scan")
    return elapsed
