"""Generates the CoreSight trace that a core would give for the arm64_*.s workloads.

No hardware made these streams. A thread follows the real instructions' branches, as llvm-objdump
lists them, and a trace unit writes an ETMv4 or ETE packet for each.
"""
import re
import struct
import subprocess

from harness import WORKLOADS
from perf_files import COMM, MMAP, PerfFile

KERNEL_BASE, PROGRAM_BASE = 0xffff800008010000, 0x410000
SYSCALL, INSTRUCTION_ABORT, DATA_ABORT, IRQ = 0x02, 0x0b, 0x0c, 0x0e
VECTORS = {SYSCALL: "syscall_vector", INSTRUCTION_ABORT: "abort_vector",
           DATA_ABORT: "abort_vector", IRQ: "irq_vector"}
AUX, AUXTRACE_INFO, AUXTRACE = 11, 70, 71
TRUNCATED, OVERWRITE, PARTIAL, COLLISION = 1, 2, 4, 8
RELEASE, ARCH, COMMAND, EVENTS = 4, 6, 11, 12
PMU_TYPE = 9


class Image:
    """A workload linked at `base`, and loaded `shift` bytes from there."""

    def __init__(self, path, shift=0):
        self.path, self.shift = path, shift
        self.instructions, self.symbols = {}, {}
        for address, _, name in map(str.split, self._listing("llvm-nm", "-n")):
            self.symbols[name] = int(address, 16) + shift
        for line in self._listing("llvm-objdump", "-d", "--no-show-raw-insn"):
            if found := re.match(r" *([0-9a-f]+):\s+(\w+)(?:.*0x([0-9a-f]+) <|.*#(-?\d+)$)?", line):
                address = int(found[1], 16) + shift
                target = int(found[3], 16) + shift if found[3] else address + int(found[4] or 0)
                self.instructions[address] = (found[2], target)

    def _listing(self, *tool):
        return subprocess.check_output([*tool, self.path], text=True).splitlines()

    def kallsyms(self):
        return "".join(f"{address:x} T {name}\n" for name, address in self.symbols.items())


def link(name, base, folder):
    subprocess.run(["clang", "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld",
                    f"-Wl,-Ttext={base:#x},-e,{base:#x}", WORKLOADS / f"{name}.s",
                    "-o", folder / name], check=True)
    return folder / name


class Unit:
    """One core's trace unit."""

    def __init__(self, ete=False, trace_id=0x10, names_threads=False, traces_kernel=True):
        self.ete, self.trace_id = ete, trace_id
        self.names_threads, self.traces_kernel = names_threads, traces_kernel
        self.stream = bytearray()
        self.registers = {"TRCCONFIGR": names_threads << 6, "TRCTRACEIDR": trace_id,
                          "TRCIDR0": 0x28000ea1, "TRCIDR1": 0x4100fff0 if ete else 0x4100f400,
                          "TRCIDR2": 0x488, "TRCIDR8": 0, "TRCAUTHSTATUS": 0xcc,
                          **({"TRCDEVARCH": 0x47705a13} if ete else {})}
        self.synchronise()

    def synchronise(self):
        self.stream += bytes(11) + b"\x80" + b"\x01\x01\x00"

    def trace_on(self):
        self.stream += b"\x04"

    def overflow(self):
        self.stream += b"\x00\x05"
        self.synchronise()

    def atom(self, taken):
        self.stream += b"\xf7" if taken else b"\xf6"

    def address(self, address, header=b"\x9d"):
        self.stream += header + bytes([address >> 2 & 0x7f, address >> 9 & 0x7f])
        self.stream += (address >> 16).to_bytes(6, "little")

    def context(self, address, tid):
        self.address(address, header=b"\x85")
        self.stream.append(0x30 | address >> 63 | self.names_threads << 7)
        self.stream += struct.pack("<I", tid) * self.names_threads

    def exception(self, number, address):
        self.stream += bytes([0x06, number << 1 | 1])
        self.address(address)

    def exception_return(self):
        self.atom(True)
        self.stream += b"" if self.ete else b"\x07"

    def take(self):
        """The bytes so far. What follows starts afresh, as it does after a context switch."""
        taken, self.stream = bytes(self.stream), bytearray()
        self.synchronise()
        return taken


class FilteredUnit:
    """Stands before a unit that traces only some functions, as `perf record --filter` has it."""
    traces_kernel = True

    def __init__(self, unit, image, *functions):
        starts = sorted(set(image.symbols.values()))
        self.ranges = [range(start, starts[starts.index(start) + 1])
                       for start in map(image.symbols.get, functions)]
        self.unit, self.is_on = unit, False

    def come_to(self, address, tid):
        was_on, self.is_on = self.is_on, any(address in span for span in self.ranges)
        if self.is_on and not was_on:
            self.unit.trace_on()
            self.unit.context(address, tid)

    def __getattr__(self, packet):
        return getattr(self.unit, packet) if self.is_on else lambda *_: None


class Thread:
    def __init__(self, kernel, program, tid=700):
        self.tid = tid
        self.symbols = {**kernel.symbols, **program.symbols}
        self.instructions = {**kernel.instructions, **program.instructions}
        self.pc = self.symbols["_start"]
        self.returns = []
        self.x0 = self.x1 = 0
        self.unit = None

    def enter(self, unit, trace_on=True):
        """Comes onto a core: as tracing starts there, or by a switch while it goes on."""
        self.unit = unit
        if trace_on:
            unit.trace_on()
        unit.context(self.pc, self.tid)
        return self

    def run_to(self, function=None, offset=0):
        """Runs until that instruction is next, or to the program's end."""
        stop = function and self.symbols[function] + offset
        while self.pc != stop and self.instructions[self.pc][0] != "brk":
            if isinstance(self.unit, FilteredUnit):
                self.unit.come_to(self.pc, self.tid)
            self._step()
        assert stop in (None, self.pc)
        return self

    def take(self, number):
        self.unit.exception(number, self.pc)
        if not self.unit.traces_kernel:
            return self.enter(self.unit)
        self.returns.append(self.pc)
        self.x0, self.pc = number, self.symbols[VECTORS[number]]
        self.unit.context(self.pc, self.tid)
        return self

    def _step(self):
        mnemonic, target = self.instructions[self.pc]
        self.pc += 4
        if mnemonic in ("bl", "blr"):
            self.returns.append(self.pc)
        if mnemonic == "adr":
            self.x1 = target
        elif mnemonic == "svc":
            self.take(SYSCALL)
        elif mnemonic == "isb":
            self.unit.atom(True)
        elif mnemonic in ("b", "bl", "tbnz"):
            taken = mnemonic != "tbnz" or self.x0 & 1
            self.unit.atom(taken)
            self.pc = target if taken else self.pc
        elif mnemonic in ("blr", "ret"):
            self.pc = self.x1 if mnemonic == "blr" else self.returns.pop()
            self.unit.atom(True)
            self.unit.address(self.pc)
        elif mnemonic == "eret":
            self.pc = self.returns.pop()
            self.unit.exception_return()
            self.unit.context(self.pc, self.tid)


def frames(trace_id, stream):
    """A formatter's 16-byte frames. An even byte is an id or data, whose low bit is in the last."""
    made = []
    for at in range(0, len(stream), 14):
        data = stream[at:at + 14]
        frame = bytearray([trace_id << 1 | 1]) + data + bytes(15 - len(data))
        for i in range(2, len(data) + 1, 2):
            frame[15] |= (frame[i] & 1) << i // 2
            frame[i] &= 0xfe
        # Id 0 pads the rest. In an odd place it comes a byte early, and is marked as delayed.
        if len(data) % 2:
            frame[len(data) + 1] = 1
        elif len(data) < 14:
            frame[len(data):len(data) + 2] = 1, data[-1]
            frame[15] |= 1 << len(data) // 2
        made.append(bytes(frame))
    return made


def write_snapshot(folder, units, dump=None):
    """ETE is written bare, and ETMv4 in frames, the units' in turn. `dump` is a kernel's Image."""
    folder.mkdir()
    files = {"core.ini": "[device]\nname=cpu_0\nclass=core\ntype=ARMv8-A\n"}
    if dump:
        subprocess.run(["llvm-objcopy", "-O", "binary", "-j", ".text", dump.path,
                        folder / "kernel.bin"], check=True)
        files["core.ini"] += f"[dump]\nfile=kernel.bin\naddress={dump.symbols['_text']:#x}\n"
    for cpu, unit in enumerate(units):
        files[f"unit{cpu}.ini"] = (
            f"[device]\nname=ETM_{cpu}\nclass=trace_source\ntype={'ETE' if unit.ete else 'ETM4'}\n"
            "[regs]\n" + "".join(f"{name}={value:#x}\n" for name, value in unit.registers.items()))
    files["snapshot.ini"] = ("[snapshot]\nversion=1.0\n[device_list]\n"
                             + "".join(f"device{i}={name}\n" for i, name in enumerate(files))
                             + "[trace]\nmetadata=trace.ini\n")
    cpus = range(len(units))
    files["trace.ini"] = (
        "[trace_buffers]\nbuffers=buffer0\n[buffer0]\nname=ETB\nfile=trace.bin\n"
        f"format={'source_data' if units[0].ete else 'coresight'}\n"
        "[source_buffers]\n" + "".join(f"ETM_{cpu}=ETB\n" for cpu in cpus)
        + "[core_trace_sources]\n" + "".join(f"cpu_{cpu}=ETM_{cpu}\n" for cpu in cpus))
    for name, text in files.items():
        (folder / name).write_text(text)
    turns = sorted((turn, unit.trace_id, frame) for unit in units
                   for turn, frame in enumerate(frames(unit.trace_id, unit.stream)))
    (folder / "trace.bin").write_bytes(units[0].stream if units[0].ete
                                       else b"".join(frame for *_, frame in turns))
    return folder


def padded(text):
    return text.encode() + bytes(8 - len(text) % 8)


def feature_text(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


class PerfCapture:
    """What `perf record -e cs_etm// --per-thread` writes."""

    def __init__(self, units, kernel, program, pid=699, tid=700, release="6.1.0"):
        self.units, self.pid, self.tid = units, pid, tid
        self.excludes_kernel = False
        self.release, self.event, self.command = release, "cs_etm//", "perf record -e cs_etm//"
        self._trace = b""
        info = struct.pack("<IIQIIQ", 3, 0, 1, len(units), PMU_TYPE, 0)
        for cpu, unit in enumerate(units):
            words = [(0x50 if unit.ete else 0x40) * 0x0101010101010101, cpu, len(unit.registers),
                     *unit.registers.values()]
            info += struct.pack(f"<{len(words)}Q", *words)
        self._records = [(AUXTRACE_INFO, 0, info)]
        text = kernel.symbols["_text"]
        self._add(MMAP, 1, struct.pack("<iIQQQ", -1, 0, text, 0x1000, text)
                  + padded("[kernel.kallsyms]_text"))
        self._add(COMM, 0, struct.pack("<II", pid, tid) + padded("worker"))
        self._add(MMAP, 2, struct.pack("<IIQQQ", pid, tid, PROGRAM_BASE, 0x1000, 0x10000)
                  + padded(str(program.path)))

    def _add(self, kind, misc, body, cpu=0):
        trailer = struct.pack("<IIQIIQ", self.pid, self.tid, 1000 * len(self._records), cpu, 0, 1)
        self._records.append((kind, misc, body + trailer))

    def add_stretch(self, cpu, flags=0):
        """Takes what the thread has just done on a CPU."""
        unit = self.units[cpu]
        stretch = unit.take() if unit.ete else b"".join(frames(unit.trace_id, unit.take()))
        position = len(self._trace) + (len(stretch) if flags & OVERWRITE else 0)
        self._add(AUX, 0, struct.pack("<QQQ", position, len(stretch), flags | unit.ete << 8), cpu)
        self._trace += stretch
        return self

    def add_empty_stretch(self, flags):
        self._add(AUX, 0, struct.pack("<QQQ", len(self._trace), 0, flags))
        return self

    def write(self, path):
        ip_tid_time_cpu_and_id, sample_id_all = 0x10087, 1 << 18
        attr = struct.pack("<IIQQQQQ", PMU_TYPE, 112, 0, 1, ip_tid_time_cpu_and_id, 0,
                           sample_id_all | self.excludes_kernel << 5).ljust(112, b"\0")
        trace = self._trace + bytes(-len(self._trace) % 8)
        chunk = (AUXTRACE, 0, struct.pack("<QQQIIiI", len(trace), 0, 0, 0, self.tid, -1, 0), trace)
        words, ids = self.command.split(), struct.pack("<Q", 1)
        features = {
            RELEASE: feature_text(self.release), ARCH: feature_text("aarch64"),
            COMMAND: struct.pack("<I", len(words)) + b"".join(map(feature_text, words)),
            EVENTS: struct.pack("<II112sI", 1, len(attr), attr, 1) + feature_text(self.event) + ids}
        return PerfFile([(attr, ids)], [*self._records, chunk], features).write(path)
