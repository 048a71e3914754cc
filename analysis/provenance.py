"""A result's past: of what it is, who made it and when, how far it can be trusted, and what it was made with."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self, get_args

VERSION = "0.1.0"

SETTING = "camera "
"""The start of the `fields` that hold what another program's file states of the camera, in a unit of its own."""
VEIL_TAKEN_OUT = "veiling glare taken out"
"""A field of the references' own provenance."""

Verdict = Literal["pass", "warn", "fail"]

_TEXTS = ("object_id", "operator", "notes", "date", "version")
_LISTS = ("findings", "unchecked", "simulated", "history")


@dataclass(frozen=True)
class Provenance:
    """The one record that every result carries and every export keeps. What is unknown is empty.

    Attributes:
        object_id: The object's name or number.
        operator: Who imaged it.
        notes: What they noted.
        date: When it was imaged, in ISO 8601.
        version: Of the bandrig that made this result.
        verdict: The worst of its own and of those in `made_with`, or None where it was never judged.
        findings: A line for each check that warned or failed.
        unchecked: The checks that lacked their evidence.
        simulated: The kinds of device that were simulated, here or in `made_with`.
        history: A line for each step that led here, with its time and version.
        fields: The lab's own, such as an accession number or rights.
        made_with: The provenance of the references, calibration or model that made it, by that role.
        mosaic: Whether the picture was joined from tiles, and so is more than the camera saw at once.
    """

    object_id: str = ""
    operator: str = ""
    notes: str = ""
    date: str = ""
    version: str = ""
    verdict: Verdict | None = None
    findings: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    simulated: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)
    made_with: Mapping[str, "Provenance"] = field(default_factory=dict, hash=False)
    mosaic: bool = False

    @property
    def unveiled(self) -> bool:
        """Whether the capture has subtracted its lens's veiling glare."""
        return "references" in self.made_with and VEIL_TAKEN_OUT in self.made_with["references"].fields

    def derive(self, step: str, /, **made_with: "Provenance | None") -> Self:
        """The provenance of what `step` makes of this, as in `derive("reconstruct", calibration=its_provenance)`.

        Whatever is doubtful about the things that it is made with becomes doubtful about the result.
        """
        parts = {role: part for role, part in made_with.items() if part is not None}
        doubts = [part.verdict for part in parts.values() if part.verdict in ("warn", "fail")]
        findings, unchecked, simulated = list(self.findings), list(self.unchecked), list(self.simulated)
        for role, part in parts.items():
            bare = [f"Its verdict is {part.verdict}."] if part.verdict in ("warn", "fail") else []
            findings += [f"The {role}: {line}" for line in part.findings or bare]
            unchecked += [f"{name} of the {role}" for name in part.unchecked]
            simulated += part.simulated
            if part.simulated and not self.simulated:
                doubts.append("warn")
                findings.append(f"The {role} comes from a simulated {', '.join(part.simulated)}, but this does not.")
        return replace(
            self,
            version=VERSION,
            verdict=worst([self.verdict, *doubts]) if doubts else self.verdict,
            findings=_once(findings),
            unchecked=_once(unchecked),
            simulated=_once(simulated),
            history=(*self.history, f"{now()} {step}, bandrig {VERSION}"),
            made_with={**self.made_with, **parts},
        )

    def warned(self, finding: str) -> Self:
        """With one more doubt."""
        return replace(self, verdict=worst([self.verdict, "warn"]), findings=_once([*self.findings, finding]))

    def stamped(self, step: str) -> Self:
        """This record or, if no bandrig has made it yet, one that says which version took it in, and when."""
        return self if self.version else self.derive(step)

    def rewritten(self) -> Self:
        """What is left of this record once another program has changed the values."""
        history = (*self.history, "changed by another program")
        return replace(self, verdict=None, findings=(), unchecked=(), history=history)

    def lines(self) -> list[str]:
        """The record in words, for a terminal, a report or a caption."""
        named = {"Object": self.object_id, "Operator": self.operator, "Date": self.date, "Notes": self.notes}
        lines = [f"{key}: {value}" for key, value in (*named.items(), *self.fields.items()) if value]
        lines += [f"Made by bandrig {self.version}."] if self.version else []
        for role, part in self.made_with.items():
            known = [part.object_id, part.date, part.verdict and f"verdict {part.verdict}"]
            lines.append(f"Made with the {role}: {', '.join(filter(None, known)) or 'nothing is known of it'}.")
        lines += [f"Simulated: {', '.join(self.simulated)}."] if self.simulated else []
        lines += self.findings
        lines += [f"Not checked: {', '.join(self.unchecked)}."] if self.unchecked else []
        return lines + ([f"Verdict: {self.verdict}."] if self.verdict else [])

    def to_dict(self) -> dict[str, Any]:
        """What is known, as JSON and YAML can hold it."""
        values: dict[str, Any] = {key: getattr(self, key) for key in (*_TEXTS, "verdict", "mosaic")}
        values |= {key: list(getattr(self, key)) for key in _LISTS} | {"fields": dict(self.fields)}
        values["made_with"] = {role: part.to_dict() for role, part in self.made_with.items()}
        return {key: value for key, value in values.items() if value}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any] | None) -> Self:
        """The record that `to_dict` gave. Anything else raises ValueError."""
        values = values or {}
        try:
            if values.get("verdict") not in (None, *get_args(Verdict)):
                raise ValueError(f"there is no verdict {values['verdict']!r}")
            known: dict[str, Any] = {key: str(values[key]) for key in _TEXTS if key in values}
            known |= {key: tuple(map(str, values[key])) for key in _LISTS if key in values}
            known["fields"] = {str(key): str(value) for key, value in values.get("fields", {}).items()}
            known["made_with"] = {role: cls.from_dict(part) for role, part in values.get("made_with", {}).items()}
        except (AttributeError, TypeError) as error:
            raise ValueError(f"its provenance cannot be read: {error}") from error
        return cls(verdict=values.get("verdict"), mosaic=bool(values.get("mosaic")), **known)

    def to_json(self) -> str:
        """One line of ASCII."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The record that `to_json` gave, or an empty one for no text."""
        return cls.from_dict(json.loads(text) if text else None)


def worst(results: Iterable[str | None]) -> Verdict:
    """The verdict over some results. What was not checked counts for nothing."""
    found = set(results)
    return "fail" if "fail" in found else "warn" if "warn" in found else "pass"


def now() -> str:
    """The local time with its offset, in ISO 8601."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
