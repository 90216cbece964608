"""The DDS topics of a Go2, from either end. Without an interface it sends on loopback only."""

import functools
import importlib.util
import socket
from typing import Any, Self
from xml.sax.saxutils import quoteattr

from envs.errors import InputError, how_to_install, import_extra, unknown
from rma.deploy import wire

STATE, COMMAND = ("rt/lowstate", "LowState"), ("rt/lowcmd", "LowCmd")
REQUEST = "rt/api/motion_switcher/request", "Request"
RESPONSE = "rt/api/motion_switcher/response", "Response"
CHECK_MODE, RELEASE_MODE = 1001, 1003

_LOOPBACK = """<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
<AllowMulticast>false</AllowMulticast></General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers>
</Discovery>"""


def config(interface: str | None) -> str:
    if interface is None:
        return f"<CycloneDDS><Domain>{_LOOPBACK}</Domain></CycloneDDS>"
    named = f"<Interfaces><NetworkInterface name={quoteattr(interface)}/></Interfaces>"
    return f"<CycloneDDS><Domain><General>{named}</General></Domain></CycloneDDS>"


def require_interface(name: str) -> None:
    others = [own for _, own in socket.if_nameindex() if own not in ("lo", "lo0")]
    if name not in others:
        raise unknown("network interface", name, [*others, "or leave it out for loopback"])


def require_dds() -> None:
    if importlib.util.find_spec("cyclonedds") is None:
        raise InputError(
            f"the runner needs cyclonedds: {how_to_install('deploy')}. It has no wheel for Python "
            "3.14 or for Linux on Arm; docs/deployment.md says what to do there"
        )


@functools.cache
def types() -> dict[str, Any]:
    """Declared as the vendor's are, down to their type hashes."""
    idl = import_extra("cyclonedds.idl", "deploy")
    kinds, final = idl.types, import_extra("cyclonedds.idl.annotations", "deploy").final
    # An octet, not a uint8, which is newer than the robot's DDS and has crashed one as old.
    known = {"u1": kinds.byte, "u2": kinds.uint16, "u4": kinds.uint32}
    known |= {"i2": kinds.int16, "i4": kinds.int32, "f4": kinds.float32}

    def declare(package: str, name: str, /, **members: Any) -> Any:
        known[name] = final(idl.make_idl_struct(name, f"{package}.msg.dds_.{name}_", members))
        return known[name]

    for name in wire.TYPES:
        members = {
            member: kinds.array[known[own], count] if count else known[own]
            for member, own, count in wire.fields(name)
        }
        declare("unitree_go", name, **members)
    api, binary = functools.partial(declare, "unitree_api"), kinds.sequence[kinds.byte]
    identity = api("RequestIdentity", id=kinds.int64, api_id=kinds.int64)
    lease = api("RequestLease", id=kinds.int64)
    policy = api("RequestPolicy", priority=kinds.int32, noreply=bool)
    header = api("RequestHeader", identity=identity, lease=lease, policy=policy)
    api("Request", header=header, parameter=str, binary=binary)
    header = api(
        "ResponseHeader", identity=identity, status=api("ResponseStatus", code=kinds.int32)
    )
    api("Response", header=header, data=str, binary=binary)
    return known


@functools.cache
def _as_bytes(name: str) -> Any:
    """The same type, carrying its bytes as they are: the library would spend milliseconds on it."""

    def holding(message: bytes) -> Any:
        sample = object.__new__(kind)
        sample.message = message
        return sample

    kind = types()[name]
    kind.serialize = lambda sample, **_: sample.message
    kind.deserialize = staticmethod(holding)
    return kind


class Link:
    def __init__(self, interface: str | None, domain: int) -> None:
        require_dds()
        self._dds = {
            part: import_extra(f"cyclonedds.{part}", "deploy")
            for part in ("core", "domain", "pub", "sub", "topic")
        }
        try:
            self._domain = self._dds["domain"].Domain(domain, config(interface))
        except self._dds["core"].DDSException as error:
            raise InputError(f"DDS cannot use {interface or 'loopback'}: {error}") from error
        self._participant = self._dds["domain"].DomainParticipant(domain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._domain.__del__()  # The library's only way to free a domain, and all that is in it.

    def sender(self, topic: tuple[str, str]) -> Any:
        """A function of a message: bytes for the two low-level types, and objects for the rest."""
        writer = self._dds["pub"].DataWriter(self._participant, self._topic(topic))
        if topic[1] in wire.TYPES:
            return lambda message: writer.write(_as_bytes(topic[1]).deserialize(message))
        return writer.write

    def receiver(self, topic: tuple[str, str], most: int = 1) -> Any:
        """A function that gives the last `most` messages that others have sent since."""
        core = self._dds["core"]
        is_stream = topic[1] in wire.TYPES
        qos = core.Qos(core.Policy.History.KeepLast(most), core.Policy.IgnoreLocal.Participant)
        reader = self._dds["sub"].DataReader(self._participant, self._topic(topic), qos)
        return lambda: [
            sample.message if is_stream else sample
            for sample in reader.take(most)
            if sample.sample_info.valid_data
        ]

    def _topic(self, topic: tuple[str, str]) -> Any:
        name, kind = topic
        own = _as_bytes(kind) if kind in wire.TYPES else types()[kind]
        return self._dds["topic"].Topic(self._participant, name, own)
