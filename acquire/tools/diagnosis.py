"""What `doctor` finds."""

from dataclasses import dataclass, field

from bandrig.analysis.provenance import Verdict, worst
from bandrig.drivers.errors import DeviceError, SettingError


@dataclass(frozen=True)
class DeviceFinding:
    """The outcome of one check. One that does not pass ends in a remedy."""

    subject: str
    verdict: Verdict
    text: str


@dataclass(frozen=True)
class BandLevels:
    """The brightest part of a band's picture, as a share of full scale. `dark` is None without a light to switch."""

    name: str
    exposure_ms: float | None
    lit: float
    dark: float | None = None


@dataclass
class Diagnosis:
    """
    Attributes:
        devices: The identity and settings of each device that opened.
        errors: What the devices raised. Each is among the findings too.
    """

    rig: str
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    bands: list[BandLevels] = field(default_factory=list)
    findings: list[DeviceFinding] = field(default_factory=list)
    errors: list[DeviceError] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """The worst of the findings."""
        return worst(finding.verdict for finding in self.findings)

    @property
    def only_the_file_is_wrong(self) -> bool:
        """Whether the devices work, but cannot do what the rig file asks."""
        return bool(self.errors) and all(isinstance(error, SettingError) for error in self.errors)

    def note(self, subject: str, verdict: Verdict, text: str) -> None:
        """Add a finding."""
        self.findings.append(DeviceFinding(subject, verdict, text))

    def failed(self, subject: str, error: DeviceError) -> bool:
        """Add a device's failure, unless it is known already. Return whether it was new."""
        text = "\n".join([str(error), *getattr(error, "__notes__", ())])
        if any(text == finding.text for finding in self.findings):
            return False
        self.errors.append(error)
        self.note(subject, "fail", text)
        return True

    def __str__(self) -> str:
        """The devices, the bands and the checks that passed. `problems` has the rest."""
        lines = [f"Rig {self.rig}"]
        for kind, described in self.devices.items():
            lines += ["", f"{kind}: {described.get('identity', '')}"]
            lines += [f"  {key}: {value}" for key, value in described.items() if key != "identity"]
            lines += [f"  ok: {each.text}" for each in self.findings if (each.subject, each.verdict) == (kind, "pass")]
        if self.bands:
            width = max(4, *(len(band.name) for band in self.bands))
            lines += ["", f"{'band':<{width}}  exposure, ms  light on  light off  (of full scale)"]
            for band in self.bands:
                exposure = "-" if band.exposure_ms is None else f"{band.exposure_ms:.4g}"
                dark = "-" if band.dark is None else f"{band.dark:.1%}"
                lines.append(f"{band.name:<{width}}  {exposure:>12}  {band.lit:>8.1%}  {dark:>9}")
        return "\n".join([*lines, "", f"Verdict: {self.verdict}"])

    @property
    def problems(self) -> list[str]:
        """A paragraph for each warning and failure."""
        words = {"warn": "warning", "fail": "FAILED"}
        return [
            f"{words[each.verdict]}, {each.subject}: {each.text}" for each in self.findings if each.verdict in words
        ]
