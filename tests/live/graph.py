"""A ROS graph in one process, for the node's logic. tests/ros has the node under real ROS."""

import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread
from types import SimpleNamespace

import numpy as np

import desnow
from benchmarks._ros import wait_until
from desnow.cleaning.weather.report import POOR
from desnow.live.node import NodeSettings, run_node
from desnow.live.outputs import OutputNames
from desnow.live.parameters import Limits
from desnow.training.thinning import sector_crop
from tests.batch.bags import POINT_CLOUD2, Ros, padded_rows


def odd_messages(ros, rows):
    """An empty, a partial, a thinned, a cut and a foreign message, made of a sound scan."""
    xyz = rows[:, :3]
    whole = ros.cloud(padded_rows(xyz))
    return [
        ros.cloud(padded_rows(xyz[:0])),
        ros.cloud(padded_rows(sector_crop(xyz, 0, 10)[0])),
        ros.cloud(padded_rows(xyz[np.random.default_rng(0).random(len(xyz)) < 0.3])),
        replace(whole, data=whole.data[:-5]),
        replace(whole, fields=whole.fields[3:]),
    ]


class Publisher:
    def __init__(self, graph, name, kind):
        self.graph, self.name, self.kind = graph, name, kind

    def publish(self, data):
        self.graph.gate.wait()
        self.graph.sent[self.name].append(bytes(data))

    def has_subscribers(self):
        return self.name in self.graph.heard

    def close(self):
        del self.graph.publishers[self.name]


class Graph:
    """A `Middleware`, and the other nodes."""

    name, encoding, silence_remedy = "/desnow", "cdr", "The remedy"

    def __init__(self):
        self.ros, self.gate = Ros("sqlite"), Event()
        self.gate.set()
        self.receivers, self.publishers, self.types, self.subscribed = {}, {}, {}, {}
        self.sent, self.heard, self.logged = defaultdict(list), set(), []

    def resolve(self, topic):
        return "/" + topic.lstrip("/")

    def advertise(self, topic, kind):
        return self.publishers.setdefault(self.resolve(topic), Publisher(self, topic, kind))

    def subscribe(self, topic, kind, receive, *, latched=False):
        self.receivers[self.resolve(topic)] = receive
        self.subscribed[self.resolve(topic)] = kind
        return SimpleNamespace(close=lambda: None)

    def knows(self, kind):
        return not kind.startswith("livox_interfaces")

    def follow_parameters(self, current, change):
        self.change = change

    def published(self, topic):
        return self.types.get(topic)

    def now(self):
        return 7_000_000_001

    def log(self, text, *, is_warning=False):
        self.logged.append(text)

    def spin(self, seconds):
        time.sleep(seconds / 10)
        return True

    def send(self, message, topic="/points", stamp=None):
        if stamp is not None:
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(int(stamp * 1e9), 10**9)
        if not isinstance(message, bytes):
            message = bytes(self.ros.store.serialize_cdr(message, message.__msgtype__))
        self.receivers[topic](message)
        return message

    def clean(self, message, topic="/points", stamp=None):
        """The bytes that went in and those that came out."""
        count = len(self.sent[f"{topic}/clean"])
        sent = self.send(message, topic, stamp)
        wait_until(lambda: len(self.sent[f"{topic}/clean"]) > count)
        return sent, self.sent[f"{topic}/clean"][-1]

    def latest(self, topic):
        data = wait_until(lambda: self.sent[topic])[-1]
        return self.ros.store.deserialize_cdr(data, self.publishers[topic].kind)

    def status(self, subject, saying="", topic="/points", **values):
        """Waits until the diagnostics say so."""

        def found():
            for each in self.latest("/diagnostics").status:
                each.values = {pair.key: pair.value for pair in each.values}
                fits = saying in each.message and values.items() <= each.values.items()
                if each.name == f"desnow: {topic} {subject}" and fits:
                    return each
            return None

        return wait_until(found, 30)


def node_settings(method="raynet", memory=None, **changes):
    usual = {
        "cleaner": desnow.Cleaner(method, memory=memory).settings,
        "topics": ["/points"],
        "origins": {},
        "sensor_frames": {},
        "baselines": {},
        "outputs": OutputNames(*(f"{{topic}}/{name}" for name in OutputNames._fields)),
        "limits": Limits(POOR, 0.3),
        "queue": 3,
    }
    return NodeSettings(**usual | changes)


@contextmanager
def running_node(*arguments, **changes):
    graph, stopped, settings = Graph(), Event(), node_settings(*arguments, **changes)
    graph.types = dict.fromkeys(settings.topics, POINT_CLOUD2)
    thread = Thread(target=run_node, args=(graph, settings, stopped.is_set))
    thread.start()
    try:
        wait_until(lambda: graph.sent["/diagnostics"] or not thread.is_alive(), 600)
        yield graph
        assert thread.is_alive()
    finally:
        stopped.set()
        graph.gate.set()
        thread.join()
