"""Real cameras' GenICam descriptions over plain memory, so that names, types, locks and formulas are the maker's.

A second node map of the same file, with no locks or limits, plays the firmware. What it seeds is our assumption: a
camera that has every feature of its family, with the ranges below.
"""

import atexit
import contextlib
import itertools
import math
import os
import re
import tempfile
import zipfile
from functools import cache
from xml.etree import ElementTree

from genicam import genapi
from made_up_genicam import MadeUpCamera

from support import shared

MODELS = {
    "Manta": "AVT_Manta_G125B",
    "Alvium": "Allied_Vision_1800_U-811m",
    "ace 2": "Basler-a2A2600-20gmBAS",
    "ace 1300": "Basler-acA1300-75gm",
    "ace 2440": "Basler-acA2440-20gm",
    "Blackfly S": "FLIR-BFS-U3-161S7M",
    "Blackfly S colour": "FLIR-BFS-PGE-50S4C",
    "Orca": "Orca_Fire_C16240-20UP",
    "Grasshopper3": "PGR_GS3_U3_23S6M",
    "Grasshopper3 colour": "PGR_GS3_PGE_23S6C",
    "Vieworks": "ViewWorks_VNP604",
}
# GenApi then parses each description once, which is most of the time that a camera takes to make.
_PARSED = tempfile.TemporaryDirectory()
os.environ["GENICAM_CACHE_V3_5"] = _PARSED.name
atexit.register(_PARSED.cleanup)

GATES = ("pIsImplemented", "pIsAvailable")
CONSTRAINTS = (*GATES, "pIsLocked", "Min", "Max", "Inc", "pMin", "pMax", "pInc", "ImposedAccessMode", "Cachable")
SOURCES = ("pValue", "pVariable", "pValueIndexed", "pValueDefault")
COLOUR = "Bayer|Balance|Color|Hue|Saturation|LightSource|Demosaic|Rgb"

# The factory's value, the least, the greatest and the step.
NUMBERS = {
    "Offset[XY]": (0, 0, 32, 2),
    "Width": (48, 8, 48, 4),
    "Height": (16, 2, 16, 2),
    "(Binning|Decimation)(Horizontal|Vertical)": (1, 1, 4, 1),
    "ExposureTime(Abs)?": (5000, 20, 1e6, 1),
    "AcquisitionFrameRate(Abs)?": (20, 1, 100, 1),
    "Gain": (0, 0, 24, 0.1),
    "GainRaw": (136, 136, 542, 1),
    "BlackLevel(Raw)?": (0, 0, 100, 1),
    "Gamma|BalanceRatio(Abs)?|Scaling(Horizontal|Vertical)Abs": (1, 0.25, 3.5, 0.01),
    "Bsl(Contrast|Brightness)": (0, -1, 1, 0.01),
    "DigitalShift": (0, 0, 4, 1),
    "NoiseReductionAbs": (0, 0, 2, 0.01),
    "SharpnessEnhancementAbs": (1, 1, 3.5, 0.01),
    "GevSCPSPacketSize": (1500, 500, 9000, 4),
    "GevSCPD": (0, 0, 9000, 1),
    "DeviceLinkThroughputLimit": (80_000_000, 1_000_000, 100_000_000, 1),
}
OWN_NUMBERS = {
    "Orca": {"ExposureTime": (0.005, 2e-5, 1, None)},
    "Vieworks": {"Gain": (1, 1, 32, 0.1)},
}
SCALES = {"ExposureTimeReg_Mult": 1, "ExposureTimeReg_Div": 1_000_000, "BlackLevel_Posn": 14}
FACTORY = {
    "SensorBits": 12,
    "TriggerSelector": "FrameStart",
    "ExposureMode": "Timed",
    "AdcBitDepth": "Bit10",
    "BslSensorBitDepth": "Bpp10",
    "AcquisitionStatus": True,
    "ExposureManualInq_Bit": 1,
}


class Memory(genapi.AbstractPort):
    """
    Attributes:
        commands: What the camera does on a write, by its address and data. Such a write is not kept.
        transfers: How many reads and writes have crossed the link.
    """

    def __init__(self, cells):
        super().__init__()
        self.cells, self.commands, self.transfers, self.last_write = cells, {}, 0, None

    def get_access_mode(self):
        return genapi.EAccessMode.RW

    def read(self, address, length):
        self.transfers += 1
        return bytes(self.cells.get(address + offset, 0) for offset in range(length))

    def write(self, address, data):
        self.transfers += 1
        self.last_write = address, bytes(data)
        if command := self.commands.get(self.last_write):
            command()
        else:
            self.cells.update(zip(range(address, address + len(data)), data, strict=True))


@cache
def description(model):
    with zipfile.ZipFile(shared("cameras/genicam_xml.zip")) as archive:
        text = archive.read(f"{MODELS[model]}.xml").decode()
    return text[text.index("<RegisterDescription") : text.rindex(">") + 1]


def node_map(text, port):
    nodes = genapi.NodeMap()
    nodes.load_xml_from_string(text)
    nodes.connect(port, "Device")
    return nodes


class Firmware:
    """The camera's side of its memory. There is one for each model, and `restart` gives it the factory's state."""

    def __init__(self, model):
        text = description(model)
        root = ElementTree.fromstring(re.sub(r'\sxmlns="[^"]*"', "", text, count=1))
        self.elements = {each.get("Name"): each for each in root.iter() if each.tag not in ("EnumEntry", "pVariable")}
        text = re.sub(rf"<({'|'.join(CONSTRAINTS)})>[^<]*</\1>", "", text)
        text = re.sub("<AccessMode>..<", "<AccessMode>RW<", text).replace(
            "</pPort>", "</pPort><Cachable>NoCache</Cachable>"
        )
        self.port = Memory({})
        self.nodes = node_map(text, self.port)
        self.model, self.colour = model, "colour" in model
        for name, value in SCALES.items():
            if name in self:
                self[name] = value
        self._seed(root)
        self.factory = dict(self.port.cells)

    def __contains__(self, name):
        return name in self.elements and self.elements[name].tag != "Category"

    def __getitem__(self, name):
        return self.nodes.get_node(name).value

    def __setitem__(self, name, value):
        node = self.nodes.get_node(name)
        numeric = float if isinstance(node, genapi.IFloat) else round if isinstance(node, genapi.IInteger) else None
        node.value = numeric(value) if numeric else value

    def restart(self):
        self.port.cells.clear()
        self.port.cells.update(self.factory)

    def command(self, name):
        """The write by which the host gives this command."""
        cells = dict(self.port.cells)
        self.nodes.get_node(name).execute()
        self.port.cells.clear()
        self.port.cells.update(cells)
        return self.port.last_write

    def entries(self, name):
        """Point the selector of a feature at each of its entries in turn."""
        selectors = [each for each in self.nodes.get_node(name).node.selecting_features if hasattr(each, "symbolics")]
        for entry in reversed(selectors[0].symbolics) if selectors else [None]:
            with contextlib.suppress(genapi.GenericException):
                if entry:
                    selectors[0].value = entry
            yield entry

    def _seed(self, root):
        features = {each.text for each in root.iter("pFeature")} & self.elements.keys()
        for name in sorted(features, key=lambda name: ("Selector" not in name, name)):
            if name in self and not re.search("Event|Chunk|File|Counter|Timer|Logic|Action|Serial", name):
                for _ in self.entries(name):
                    self._open_gates(name)
        for pattern, numbers in (NUMBERS | OWN_NUMBERS.get(self.model, {})).items():
            for name in sorted(name for name in features if re.fullmatch(pattern, name)):
                if self.elements[name].tag != "Enumeration" and not (name.endswith("Raw") and name[:-3] in features):
                    for _ in self.entries(name):
                        self._set_range(name, *numbers)
        for name in sorted(name for name in features if self.elements[name].tag == "Enumeration"):
            for _ in self.entries(name):
                self._settle(name)
        for name, value in (FACTORY | {"PixelFormat": "Mono16" if self.model == "Orca" else "Mono8"}).items():
            with contextlib.suppress(genapi.GenericException):
                if name in self:
                    self[name] = value

    def _chain(self, name):
        """A feature's element, and those that its value passes through."""
        element = self.elements[name]
        return [element, *(self._chain(element.findtext("pValue")) if element.findtext("pValue") else [])]

    def _registers(self, name):
        """Those from which a node is computed."""
        links = [each.text for each in self.elements[name] if each.tag in SOURCES]
        own = [name] * (self.elements[name].tag.endswith("Reg") or self.elements[name].tag == "StructEntry")
        return own or list(dict.fromkeys(register for link in links for register in self._registers(link)))

    def _limits(self, name):
        """The elements of the registers that hold a feature's range."""
        links = [each.text for element in self._chain(name) for each in element if each.tag in ("pMin", "pMax", "pInc")]
        return [self.elements[register] for link in links for register in self._registers(link)]

    def _open_gates(self, name):
        for element in [*self.elements[name].iter("EnumEntry"), *self._chain(name), *self._limits(name)]:
            label = f"{name} {element.get('Name')}"
            if not self.colour and re.search(COLOUR, label) and label != "PixelColorFilter None":
                continue
            if re.search("Format Bayer(?!RG)", label) and self.model != "Blackfly S colour":
                continue
            for gate in (each.text for each in element if each.tag in GATES):
                with contextlib.suppress(genapi.GenericException):
                    if not self[gate]:
                        self._force(gate, 1)
                if re.match("Trigger|AcquisitionStatus|ExposureAuto", name):
                    self._raise_a_bit(gate)

    def _raise_a_bit(self, gate):
        """For a gate whose formula picks one bit out of a register."""
        for register, bit in itertools.product(self._registers(gate), range(32)):
            with contextlib.suppress(genapi.GenericException):
                if self[gate]:
                    return
                before = self[register]
                self[register] = before | 1 << bit
                if not self[gate]:
                    self[register] = before

    def _settle(self, name):
        """Zeroed memory may be no entry of an enumeration, or one that no factory would choose."""
        entries = self.nodes.get_node(name).symbolics
        with contextlib.suppress(genapi.GenericException):
            for wanted in ("Off", "Disabled", "None" if not self.colour else "BayerRG"):
                if wanted in entries:
                    self[name] = wanted
                    return
            if self[name]:
                return
        with contextlib.suppress(genapi.GenericException):
            self[name] = entries[0]

    def _set_range(self, name, value, low, high, step):
        if any(element.findtext("Slope") == "Decreasing" for element in self._chain(name)):
            low, high = high, low
        for tag, limit in (("pInc", step), ("pMin", low), ("pMax", high)):
            for element in self._chain(name):
                if limit is not None and (link := element.findtext(tag)):
                    with contextlib.suppress(genapi.GenericException):
                        self[name] = limit
                        raw = self[element.get("Name")]
                        self._force(link, 1 if tag == "pInc" and element.get("Name") != name and step <= 1 else raw)
        with contextlib.suppress(genapi.GenericException):
            self[name] = value

    def _force(self, name, wanted):
        """Make a computed node give this value, through one of its registers, taking it for linear in that one."""
        for register in (each for each in self._registers(name) if each not in SCALES):
            with contextlib.suppress(genapi.GenericException, ZeroDivisionError, OverflowError):
                if math.isclose(self[name], wanted, rel_tol=1e-3):
                    return
                before, found = self[register], []
                for probe in (0, 1) if wanted == 1 else (1000, 2000):
                    self[register] = probe
                    found.append((probe, self[name]))
                self[register] = before
                (a, at_a), (b, at_b) = found
                self[register] = a + (wanted - at_a) * (b - a) / (at_b - at_a)


firmware_of = cache(Firmware)


class DescribedCamera(MadeUpCamera):
    """Reading and writing it by name goes behind the driver's back, as the camera itself would.

    Args:
        restores: Whether loading a user set brings back the factory's state, or does nothing.
    """

    def __init__(self, model, restores=True):
        self.firmware = firmware = firmware_of(model)
        firmware.restart()
        self.port = Memory(firmware.port.cells)
        self.attach(node_map(description(model), self.port))
        self.loads = self.triggers = 0

        def load():
            self.loads += 1
            if restores:
                firmware.restart()

        if "UserSetLoad" in firmware:
            self.port.commands = {firmware.command("UserSetLoad"): load for _ in firmware.entries("UserSetLoad")}
            firmware["TriggerSelector"] = "ExposureStart" if model == "Vieworks" else "FrameStart"
            self.port.commands[firmware.command("TriggerSoftware")] = lambda: setattr(self, "triggers", 1)

    def __getitem__(self, name):
        return self.firmware[name]

    def __setitem__(self, name, value):
        self.firmware[name] = value

    def start(self):
        super().start()
        self._lock(1)

    def stop(self):
        super().stop()
        self._lock(0)

    def _lock(self, locked):
        """As harvesters does while the stream runs."""
        if self.nodes.has_node("TLParamsLocked"):
            self.nodes.get_node("TLParamsLocked").value = locked

    def take_trigger(self):
        triggered, self.triggers = self.triggers, 0
        return triggered
