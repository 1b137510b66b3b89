"""A crafted recording whose faults were slow for known reasons, one a second."""
import collections

import crafted

HOST = "crafted"
# A formula to a spreadsheet, markup to a page, and a command to a terminal.
NAME = '=a,"<b>\033[2J'
HOLDER = NAME + "/4121"
HOLDER_SHOWN = HOLDER.replace("\033", "\\x1b")
DURATIONS, CAUSES = 1 << 0, 3 << 27
WATCHED = 0b111
CGROUP_RECLAIM = 1
LOCK = "schedule;rwsem_down_read_slowpath;lock_mm_and_find_vma;do_user_addr_fault"
READ = "schedule;io_schedule;folio_wait_bit_common;filemap_fault;handle_mm_fault"

Fault = collections.namedtuple(
    "Fault", "cause duration runqueue throttled wait working work place holder call watched",
    defaults=(0, 0, 0, 0, 0, None, None, None, WATCHED))
FAULTS = [
    Fault(None, 2_000),
    Fault("mmap-lock", 40_000_000, 1_500_000, wait=38_000_000, place=LOCK, holder=HOLDER,
          call="mprotect"),
    Fault("mmap-lock", 10_000_000, wait=9_900_000, place=LOCK, holder=HOLDER, call="mprotect"),
    Fault("memory-high", 10_000, throttled=200_000_000),
    Fault("disk", 3_000_000, 4_000, wait=2_900_000, place=READ),
    Fault("cgroup-reclaim", 5_000_000, working=4_000_000, work=CGROUP_RECLAIM),
    # It met the lock, but that isn't where its time went.
    Fault("preempted", 7_000_000, 6_000_000, wait=900_000, place=LOCK, holder=HOLDER, call="mmap"),
    Fault("unknown", 900_000, watched=0),
]
STALL_NS = sum(fault.duration + fault.throttled for fault in FAULTS)
BY_CAUSE = {cause: sum(one.duration + one.throttled for one in FAULTS if one.cause == cause)
            for cause in {fault.cause for fault in FAULTS} - {None}}


def write(folder, sought=True, faults=FAULTS):
    """Unless causes were `sought`, it has only the durations, as an older release's would."""
    texts = [None, HOST, "server", "/shop", "[anon]", LOCK, READ, HOLDER, "mprotect", "mmap"]
    text = texts.index
    if not sought:
        faults = [Fault(None, fault.duration, watched=0) for fault in faults]
    definitions = crafted.records(
        *((crafted.STRING, text(one), one.encode()) for one in texts[1:]),
        (crafted.DESCRIPTION, 0, 0, 0, 0, text(HOST), 0, 0, 0, 0, 0,
         DURATIONS | CAUSES * sought, 4096, 1, 0, 1_800_000_000 * 10**9),
        (crafted.TASK, 1, 8, 8, text("server"), text("/shop"), 1),
        (crafted.MAPPING, 1, 0, 1 << 20, 0, 0, 0, text("[anon]"), 6, 3))
    shapes = [(crafted.SHAPE, 0, 0x200 + number, 0, 1, 0, 1, 1, 1, 1, 1, 12, 0, 0, fault.watched,
               fault.work, text(fault.place), text(fault.holder), text(fault.call))
              for number, fault in enumerate(faults)]
    events = crafted.events(
        shapes, [(0, 1, fault.duration, 10**9) for fault in faults],
        delays=sought and [(one.runqueue, one.throttled, one.wait, one.working, 0)
                           for one in faults])
    path = folder / ("slow.data" if sought else "older.data")
    path.write_bytes(crafted.recording(
        (crafted.DEFINITIONS, 0, crafted.zstd_frame(definitions)),
        (crafted.EVENTS, len(faults), crafted.zstd_frame(events)),
        (crafted.END, 0, crafted.zstd_frame(crafted.records((crafted.TOTALS, 0, 9 * 10**9, 1))))))
    return path
