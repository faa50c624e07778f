"""A capture of network traffic as a recording, with a topic of clouds for each LiDAR in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from desnow.errors import DesnowError
from desnow.io.packets import other_makers
from desnow.io.packets.lidar import Decoding, Lidar, Packet
from desnow.io.packets.ouster import Ouster, is_ouster, metadata_for
from desnow.io.packets.pcap import Datagram, Pcap
from desnow.io.packets.velodyne import Velodyne, is_velodyne
from desnow.io.ros.mcap_file import write_clouds
from desnow.io.ros.recording import Message, NewTopic, Topic, Transform

_MOST_FLOWS = 64  # Four times the sensors that a cloud may have. Later ones are left out.
_FEWEST_PACKETS = 8  # Of a sensor. Fewer are stray ones, or other traffic that looks alike.
_FAULTS = {
    "cut": "it is cut short, so its last scan is not whole",
    "clipped": "some packets were captured only in part; give tcpdump `-s 0`",
}


class _Flow(NamedTuple):
    maker: str
    sender: bytes
    port: int

    def __str__(self) -> str:
        return f"the {self.maker} at {ip_address(self.sender)}, port {self.port}"


def _flow_of(datagram: Datagram) -> _Flow | None:
    _, sender, port, data = datagram
    if is_velodyne(data):
        return _Flow("Velodyne", sender, port)
    if is_ouster(data):
        return _Flow("Ouster", sender, port)
    maker = other_makers.maker_of_packet(data)
    return _Flow(maker, sender, port) if maker else None


class Capture:
    def __init__(self, path: Path) -> None:
        self.path, self.notes = path, list[str]()
        self._lidars: dict[_Flow, Lidar] = {}
        packets, refusals, pcap = Counter[_Flow](), dict[_Flow, str](), Pcap(path)
        for datagram in pcap:
            if not (flow := _flow_of(datagram)):
                continue
            if flow not in packets:
                if len(packets) == _MOST_FLOWS:
                    continue
                try:
                    self._lidars[flow] = self._lidar(flow, datagram.data)
                except DesnowError as error:
                    refusals[flow] = str(error)
            packets[flow] += 1
            if lidar := self._lidars.get(flow):
                lidar.count([Packet(datagram.time, datagram.data)])
        self.notes += [_FAULTS[fault] for fault in pcap.faults]
        for flow, count in packets.items():
            if count < _FEWEST_PACKETS:
                self._lidars.pop(flow, None)
            elif fault := refusals.get(flow) or self._end_count(flow):
                self.notes.append(
                    f"{flow}{'' if flow in self._lidars else ' is left out'}: {fault}"
                )
        if not self._lidars:
            causes = self.notes or ["desnow reads Velodyne's and Ouster's packets"]
            raise DesnowError(f"has no LiDAR scans to clean; {'; '.join(causes)}")
        self._name_apart()

    def _lidar(self, flow: _Flow, first: bytes) -> Lidar:
        if flow.maker == "Velodyne":
            return Lidar(Velodyne(first), "/velodyne/points", "velodyne")
        if flow.maker == "Ouster":
            sensor = Ouster(metadata_for(first, self.path, flow.port))
            return Lidar(sensor, "/ouster/points", "os_sensor")
        raise DesnowError(other_makers.advice(flow.maker))

    def _end_count(self, flow: _Flow) -> str:
        try:
            return self._lidars[flow].end_count()
        except DesnowError as error:
            del self._lidars[flow]
            return str(error)

    def _name_apart(self) -> None:
        """Several of one maker are named after their addresses."""
        makers = Counter(flow.maker for flow in self._lidars)
        for flow, lidar in self._lidars.items():
            if makers[flow.maker] > 1:
                name = re.sub(r"\W+", "_", f"{flow.maker} {ip_address(flow.sender)} {flow.port}")
                lidar.topic, lidar.frame = f"/{name.lower()}/points", name.lower()

    def topics(self) -> list[Topic]:
        return [topic for lidar in self._lidars.values() for topic in lidar.topics()]

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        decodings = {
            flow: Decoding(lidar, topics)
            for flow, lidar in self._lidars.items()
            if any(name in topics for name in lidar.names)
        }
        for datagram in Pcap(self.path) if decodings else ():
            if (flow := _flow_of(datagram)) and (decoding := decodings.get(flow)):
                yield from decoding.add([Packet(datagram.time, datagram.data)], datagram.time)

    def rewrite(
        self, target: Path, name: str, transform: Transform, added: Sequence[NewTopic]
    ) -> Counter[str]:
        """Into an MCAP file."""
        return write_clouds(target, transform(self.messages([t.name for t in self.topics()])))
