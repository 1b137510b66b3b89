"""The files that a guest boots with: busybox, libc, and the modules that reach the host."""
import lzma
import re
import shutil
import subprocess

import debian
from builds import TRIPLES
from harness import TESTS

BOOT_MODULES = ("virtio_mmio", "virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "crc32c_generic",
                "ext4")
FOLDERS = ("bin", "dev", "etc", "host", "modules", "opt", "proc", "root", "sys", "tmp")


def copy_modules(kernel, names, folder):
    """Copies modules and those they need, and lists the copies in the order of loading.

    A name with no file is taken to be built in.
    """
    order = []

    def add(name):
        file = name.replace("-", "_") + ".ko"
        found = next((kernel / "modules").glob(file + "*"), None)
        if found and file not in order:
            code = found.read_bytes()
            code = lzma.decompress(code) if found.suffix == ".xz" else code
            for needed in re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(","):
                add(needed)
            (folder / file).write_bytes(code)
            order.append(file)

    for name in names:
        add(name)
    return order


def copy_libc(arch, root):
    sysroot = debian.sysroot(arch)
    libraries = f"lib/{TRIPLES[arch]}"
    for pattern in ("lib*/ld-linux*", f"{libraries}/lib[cm].so.6", f"{libraries}/libgcc_s.so.1"):
        for file in sysroot.glob(pattern):
            copy = root / file.relative_to(sysroot)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)


def make_initramfs(arch, kernel, root):
    """Fills the new folder `root`, and gives an archive of it."""
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    shutil.copy(debian.sysroot(arch) / "bin/busybox", root / "bin")
    shutil.copy(TESTS / "vm/init", root)
    copy_libc(arch, root)
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n"
                                     "other:x:1001:1000::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    (root / "modules/order").write_text(" ".join(copy_modules(kernel, BOOT_MODULES,
                                                              root / "modules")))
    paths = sorted(root.rglob("*"))
    for path in paths:
        path.chmod(0o755)
    archive = root.with_suffix(".cpio")
    with open(archive, "wb") as output:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], cwd=root, check=True,
                       input="\n".join(str(path.relative_to(root)) for path in paths).encode(),
                       stdout=output)
    return archive
