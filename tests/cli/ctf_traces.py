"""Reads CTF with babeltrace2, and generates small traces with LTTng's events and packet layout."""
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


METADATA = """/* CTF 1.8 */
typealias integer { size = 8; align = 8; } := u8;
typealias integer { size = 32; align = 8; } := u32;
typealias integer { size = 64; align = 8; } := u64;
typealias integer { size = 64; align = 8; signed = true; } := s64;
trace { major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
    packet.header := struct { u32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id; }; };
env { domain = "kernel"; tracer_name = "lttng-modules"; tracer_major = 2; tracer_minor = 13;
    kernel_release = "%s"; };
clock { name = "monotonic"; freq = 1000000000; offset = 1700000000000000000; };
typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := stamp;
stream { id = 0; event.header := struct { u32 id; stamp timestamp; };
    packet.context := struct { stamp timestamp_begin; stamp timestamp_end; u64 content_size;
        u64 packet_size; u64 packet_seq_num; u64 events_discarded; u32 cpu_id; }; };
"""


class Generated:
    """Add events in time order, then write the trace."""

    def __init__(self, release="6.1.0-1-amd64"):
        self._metadata = METADATA % release
        self._ids = {}
        self._packets = {}

    def _packet(self, cpu, time_ns):
        return self._packets.setdefault(
            cpu, [{"begin": time_ns, "end": time_ns, "lost": 0, "events": []}])[-1]

    def add(self, time_ns, name, on=0, **fields):
        if name not in self._ids:
            self._ids[name] = len(self._ids)
            members = "".join(f"{'string' if isinstance(value, str) else 's64'} _{field};"
                              for field, value in fields.items())
            self._metadata += (f'event {{ name = "{name}"; id = {self._ids[name]}; stream_id = 0;'
                               f" fields := struct {{ {members} }}; }};\n")
        packet = self._packet(on, time_ns)
        packet["end"] = time_ns
        packet["events"].append(struct.pack("<IQ", self._ids[name], time_ns) + b"".join(
            value.encode() + b"\0" if isinstance(value, str) else struct.pack("<q", value)
            for value in fields.values()))

    def discard(self, count, on=0):
        last = self._packets[on][-1]
        self._packets[on].append({**last, "begin": last["end"], "lost": last["lost"] + count,
                                  "events": []})

    def write(self, folder):
        folder.mkdir(parents=True)
        (folder / "metadata").write_text(self._metadata)
        for cpu, packets in self._packets.items():
            with open(folder / f"channel0_{cpu}", "wb") as file:
                for number, packet in enumerate(packets):
                    events = b"".join(packet["events"])
                    bits = (84 + len(events)) * 8
                    file.write(struct.pack(
                        "<I16sIQQQQQQQI", 0xC1FC1FC1, bytes(15) + b"\1", 0, cpu, packet["begin"],
                        packet["end"], bits, bits, number, packet["lost"], cpu) + events)
        return folder
