"""Run a command in a network namespace that holds nothing but loopback.

Beam's job server and the servers it starts in each task manager listen on every interface, with
no option to change that, and cloud clients look for metadata servers. In here neither matters.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--net", "--map-root-user"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def main(command: list[str]) -> None:
    if command[0] == "--inside":
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        command = command[1:]
    elif shutil.which("unshare") and subprocess.run([*UNSHARE, "true"]).returncode == 0:
        command = [*UNSHARE, sys.executable, __file__, "--inside", *command]
    elif os.environ.get("ALLOW_HOST_NETWORK") != "1":
        sys.exit(
            "This system gives no network namespace, so some of Beam's servers would listen on "
            "every interface. Behind a firewall, set ALLOW_HOST_NETWORK=1 to run all the same."
        )
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
