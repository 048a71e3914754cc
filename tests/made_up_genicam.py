"""A GenICam camera with what the software producer lacks: a real GenApi node map over a stream that tests script."""

from collections import deque
from types import SimpleNamespace

import numpy as np
from genicam import genapi
from harvesters.util.pfnc import dict_by_names

from bandrig.drivers.genicam.camera import GenICamCamera
from bandrig.drivers.genicam.setup import GenICamSettings

# The Pixel Format Naming Convention's values. Those of 14 bits are newer than harvesters' table.
CODES = dict_by_names | {"Mono14p": 0x010E0104}
for index, letters in enumerate(("GR", "RG", "GB", "BG")):
    CODES |= {f"Bayer{letters}14p": 0x010E0105 + index, f"Bayer{letters}14": 0x01100109 + index}

HEAD = """<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" ModelName="MadeUp" VendorName="None"
 StandardNameSpace="None" SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1"
 MinorVersion="0" SubMinorVersion="0" ProductGuid="00000000-0000-0000-0000-000000000001"
 VersionGuid="00000000-0000-0000-0000-000000000002"><Category Name="Root"/>"""


def number(value, low, high, step=None, fixed=False):
    tag = "Float" if isinstance(value, float) else "Integer"
    step = f"<Inc>{step}</Inc>" if step else ""
    return tag, f"{access(fixed)}<Value>{value}</Value><Min>{low}</Min><Max>{high}</Max>{step}"


def choice(*names, fixed=False):
    """It starts at the first."""
    entries = "".join(f'<EnumEntry Name="{name}"><Value>{n}</Value></EnumEntry>' for n, name in enumerate(names))
    return "Enumeration", f"{access(fixed)}{entries}<Value>0</Value>"


def switch(value, fixed=False):
    return "Boolean", f"{access(fixed)}<Value>{int(value)}</Value>"


def access(fixed):
    return "<ImposedAccessMode>RO</ImposedAccessMode>" * fixed


NODES = {
    "Width": number(16, 2, 22, 2),
    "Height": number(4, 1, 9),
    "OffsetX": number(2, 0, 20, 2),
    "OffsetY": number(1, 0, 8),
    "BinningHorizontal": number(2, 1, 4),
    "BinningVertical": number(2, 1, 4),
    "PixelFormat": choice("Mono8", "Mono12", "Mono16"),
    "ExposureTime": number(1000.0, 20.0, 1e6),
    "Gain": number(3.0, 0.0, 24.0),
    "DeviceTemperature": number(41.5, 0.0, 99.0, fixed=True),
    "TriggerSelector": choice("FrameBurstStart", "FrameStart"),
    "TriggerMode": choice("Off", "On"),
    "TriggerSource": choice("Line1", "Software"),
    "TriggerSoftware": ("Command", "<pValue>Triggers</pValue><CommandValue>1</CommandValue>"),
    "Triggers": number(0, 0, 1),
}


def pack(image, name, padding=0):
    """The bytes of an image, bit by bit from the standards' diagrams."""
    bits = int("".join(filter(str.isdigit, name)))

    def line(pixels):
        pixels = [int(pixel) for pixel in pixels]
        if name.endswith("Packed"):
            low = bits - 8
            pairs = zip(pixels[::2], [*pixels[1::2], 0], strict=False)
            triples = [(a >> low, a % 2**low + 16 * (b % 2**low), b >> low) for a, b in pairs]
            return bytes(octet for triple in triples for octet in triple)[: -(-3 * len(pixels) // 2)]
        stored = bits if name.endswith("p") or bits == 8 else 16
        whole = sum(pixel << stored * index for index, pixel in enumerate(pixels))
        return whole.to_bytes(-(-stored * len(pixels) // 8), "little")

    return b"".join(line(row) + b"\xee" * padding for row in image) if padding else line(image.ravel())


class MadeUpCamera:
    """Stands where harvesters' image acquirer does.

    Attributes:
        scene: Gives the image from its shape, at the moment of exposure.
        mishaps: What befalls the next frames: `lost`, `incomplete`, `short`, or buffer fields to replace.
    """

    def __init__(self, **nodes):
        body = "".join(
            f'<{node[0]} Name="{name}">{node[1]}</{node[0]}>' for name, node in (NODES | nodes).items() if node
        )
        node_map = genapi.NodeMap()
        node_map.load_xml_from_string(f"{HEAD}{body}</RegisterDescription>")
        self.attach(node_map)

    def attach(self, nodes):
        self.nodes = nodes
        self.remote_device = SimpleNamespace(node_map=self.nodes)
        self.scene = lambda shape: np.arange(1, shape[0] * shape[1] + 1).reshape(shape)
        self.padding, self.mishaps, self.queue = 0, deque(), deque()
        self.running, self.held = False, 0

    def open(self, **keys):
        return GenICamCamera(self, "MadeUp, serial 7", GenICamSettings(**keys), lambda: None)

    def __getitem__(self, name):
        return self.nodes.get_node(name).value

    def __setitem__(self, name, value):
        self.nodes.get_node(name).value = value

    def take_trigger(self):
        triggered, self["Triggers"] = self["Triggers"], 0
        return triggered

    def add_callback(self, event, callback):
        self.on_incomplete = callback

    def start(self):
        self.running = True

    def stop(self):
        assert not self.held, "queueing this buffer later would crash the process"
        self.running = False
        self.queue.clear()

    def queue_buffer(self, buffer):
        self.held -= 1

    def try_fetch(self, *, timeout, is_raw):
        assert self.running and is_raw and timeout > 0
        if self.nodes.has_node("TriggerMode") and self["TriggerMode"] == "On":
            if self.take_trigger():
                self._expose()
        else:
            for _ in range(3 - len(self.queue)):
                self._expose()
        buffer = self.queue.popleft() if self.queue else None
        if buffer == "incomplete":
            self.on_incomplete.emit()
            return None
        self.held += buffer is not None
        return buffer

    def _expose(self):
        mishap = self.mishaps.popleft() if self.mishaps else {}
        rows, columns, name = self["Height"], self["Width"], self["PixelFormat"]
        data = b"head" + pack(self.scene((rows, columns)), name, self.padding)
        fields = {"height": rows, "width": columns, "delivered_image_height": rows, "pixel_format": CODES[name]}
        fields |= {"image_offset": 4, "padding_x": self.padding, "size_filled": len(data), "parent": self}
        if mishap == "short":
            mishap = {"size_filled": len(data) // 2, "raw_buffer": bytes(len(data))}
        if isinstance(mishap, dict):
            self.queue.append(SimpleNamespace(**fields | {"raw_buffer": data + b"\xdd" * 99} | mishap))
        elif mishap == "incomplete":
            self.queue.append(mishap)
