"""`sudo` for a sandbox, whose user owns its system folders but is not root.

Package managers only need to believe that they are. A seccomp filter makes asking for our ids give 0, and makes
changing owners and ids succeed without doing anything. No right is gained.
"""

import ctypes
import os
import struct
import sys

# getuid, getgid, geteuid and getegid; the chown family; the setuid and setgid families.
FAKED = {
    "x86_64": (102, 104, 107, 108, 92, 93, 94, 260, 105, 106, 113, 114, 116, 117, 119),
    "aarch64": (174, 175, 176, 177, 54, 55, 143, 144, 145, 146, 147, 149, 159),
}
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, SUCCEED = 0x7FFF0000, 0x00050000  # fail with errno 0
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, FILTER = 22, 38, 2


def pretend_to_be_root() -> None:
    machine = os.uname().machine
    calls = FAKED.get(machine, ())
    program = [
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 0, len(calls) + 1, ARCHITECTURES.get(machine, 0)),
        (LOAD, 0, 0, 0),
        *((JUMP_IF_EQUAL, len(calls) - index, 0, call) for index, call in enumerate(calls)),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, SUCCEED),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    libc.prctl(PR_SET_SECCOMP, FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


if __name__ == "__main__":
    words = sys.argv[1:]
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in ("-u", "-g") else 1]
    if os.geteuid() and "-u" not in sys.argv[1:2]:  # a program that is run as another user often refuses root
        pretend_to_be_root()
    os.execvp("env", ["env", *(words or ["true"])])
