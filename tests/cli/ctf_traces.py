"""Reads CTF with babeltrace2, and generates small traces with LTTng's events and packet layout."""
import ctypes
import json
import re
import struct
import subprocess

EVENT = re.compile(r"\[(?P<seconds>\d+)\.(?P<ns>\d{9})\] (?:\S+ )??(?P<name>[\w:]+): (?P<rest>.*)")
FIELD = re.compile(r'(\w+) = (?:"((?:[^"\\]|\\.)*)"|(-?\w+))')


def babeltrace(*folders):
    """The events, as dictionaries that also have `name` and `time_ns`, and the warnings."""
    result = subprocess.run(["babeltrace2", "--clock-seconds", "--no-delta", *map(str, folders)],
                            capture_output=True, text=True, check=True)
    events = []
    for line in result.stdout.splitlines():
        head = EVENT.match(line)
        fields = {name: int(number, 0) if number else text
                  for name, text, number in FIELD.findall(head["rest"])}
        events.append({**fields, "name": head["name"],
                       "time_ns": int(head["seconds"] + head["ns"])})
    return events, result.stderr


def reads_ctf_2():
    try:
        return ctypes.CDLL("libbabeltrace2.so.0").bt_get_maximal_mip_version() >= 1
    except OSError:
        return False


METADATA = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; } := u8;
typealias integer { size = 32; align = 8; } := u32;
typealias integer { size = 64; align = 8; } := u64;
typealias integer { size = 64; align = 8; signed = true; } := s64;
trace { major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
    packet.header := struct { u32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id; }; };
env { %s };
clock { name = "monotonic"; freq = 1000000000; offset = 1700000000000000000; };
typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := stamp;
stream { id = 0; event.header := struct { u32 id; stamp timestamp; };
    packet.context := struct { stamp timestamp_begin; stamp timestamp_end; u64 content_size;
        u64 packet_size; u64 packet_seq_num; u64 events_discarded; u32 cpu_id; }; };
"""


UUID = bytes(15) + b"\1"


def integer(bits, *roles, sign="unsigned"):
    return {"type": f"fixed-length-{sign}-integer", "length": bits, "alignment": 8,
            "byte-order": "little-endian", **({"roles": roles} if roles else {})}


def structure(**members):
    return {"type": "structure", "member-classes": [
        {"name": name, "field-class": member} for name, member in members.items()]}


def metadata_2(environment, events):
    """CTF 2's form of METADATA. Like lttng-modules, it describes packets through aliases."""
    aliases = {
        "stamp": integer(64, "default-clock-timestamp"),
        "context": structure(
            timestamp_begin="stamp",
            timestamp_end=integer(64, "packet-end-default-clock-timestamp"),
            content_size=integer(64, "packet-content-length"),
            packet_size=integer(64, "packet-total-length"),
            packet_seq_num=integer(64, "packet-sequence-number"),
            events_discarded=integer(64, "discarded-event-record-counter-snapshot"),
            cpu_id=integer(32)),
        "header": structure(
            magic=integer(32, "packet-magic-number"),
            uuid={"type": "static-length-blob", "length": 16, "roles": ["metadata-stream-uuid"]},
            stream_id=integer(32, "data-stream-class-id"),
            stream_instance_id=integer(64, "data-stream-id"))}
    fragments = [
        {"type": "preamble", "version": 2, "uuid": list(UUID)},
        *[{"type": "field-class-alias", "name": name, "field-class": alias}
          for name, alias in aliases.items()],
        {"environment": {"trace_name": 'a "{[\\', **environment}, "type": "trace-class",
         "namespace": "lttng.org,2009", "name": "", "uid": "session",
         "packet-header-field-class": "header"},
        {"type": "clock-class", "id": "monotonic", "name": "monotonic", "frequency": 10**9,
         "origin": "unix-epoch", "offset-from-origin": {"seconds": 1700000000}},
        {"type": "data-stream-class", "default-clock-class-id": "monotonic",
         "packet-context-field-class": "context", "event-record-header-field-class": structure(
             id=integer(32, "event-record-class-id"), timestamp="stamp")},
        *[{"type": "event-record-class", "id": number, "name": name,
           "payload-field-class": structure(**{
               field: {"type": "null-terminated-string"} if isinstance(value, str)
               else integer(64, sign="signed") for field, value in fields.items()})}
          for name, (number, fields) in events.items()]]
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments)


def metadata_1(environment, events):
    text = METADATA % " ".join(f"{key} = {json.dumps(value)};"
                               for key, value in environment.items())
    for name, (number, fields) in events.items():
        members = "".join(f"{'string' if isinstance(value, str) else 's64'} _{field};"
                          for field, value in fields.items())
        text += (f'event {{ name = "{name}"; id = {number}; stream_id = 0;'
                 f" fields := struct {{ {members} }}; }};\n")
    return text


def packets_of(metadata, header_bytes):
    """CTF 2's metadata in packets. The standard's header has 44 bytes, and lttng-modules' 37."""
    parts = [metadata[at:at + 400] for at in range(0, len(metadata), 400)]
    return b"".join((struct.pack(
        "<I16sIII3xBB3xI", 0x75D11D57, UUID, 0, (header_bytes + len(part)) * 8, 512 * 8, 2, 0,
        44 * 8)[:header_bytes] + part).ljust(512, b"\0") for part in parts)


class Generated:
    """Add events in time order, then write the trace."""

    def __init__(self, release="6.1.0-1-amd64", tracer_minor=13, domain="kernel"):
        self._environment = {"domain": domain, "tracer_name": "lttng-modules", "tracer_major": 2,
                             "tracer_minor": tracer_minor, "kernel_release": release}
        self._classes = {}
        self._packets = {}

    def _packet(self, cpu, time_ns):
        return self._packets.setdefault(
            cpu, [{"begin": time_ns, "end": time_ns, "lost": 0, "events": []}])[-1]

    def add(self, time_ns, name, on=0, **fields):
        number, _ = self._classes.setdefault(name, (len(self._classes), fields))
        packet = self._packet(on, time_ns)
        packet["end"] = time_ns
        packet["events"].append(struct.pack("<IQ", number, time_ns) + b"".join(
            value.encode() + b"\0" if isinstance(value, str) else struct.pack("<q", value)
            for value in fields.values()))

    def discard(self, count, on=0):
        last = self._packets[on][-1]
        self._packets[on].append({**last, "begin": last["end"], "lost": last["lost"] + count,
                                  "events": []})

    def write(self, folder, version=1, first_packet=0):
        folder.mkdir(parents=True)
        (folder / "metadata").write_text(
            (metadata_1 if version == 1 else metadata_2)(self._environment, self._classes))
        for cpu, packets in self._packets.items():
            with open(folder / f"channel0_{cpu}", "wb") as file:
                for number, packet in enumerate(packets, first_packet):
                    events = b"".join(packet["events"])
                    bits = (84 + len(events)) * 8
                    file.write(struct.pack(
                        "<I16sIQQQQQQQI", 0xC1FC1FC1, UUID, 0, cpu, packet["begin"],
                        packet["end"], bits, bits, number, packet["lost"], cpu) + events)
        return folder
