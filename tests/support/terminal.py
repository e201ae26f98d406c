"""terminal.py COMMAND...: runs it on a terminal, and answers each prompt with a line of input."""
import os
import pty
import sys

answers = sys.stdin.read().splitlines()
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
shown = b""
try:
    while chunk := os.read(terminal, 4096):
        shown += chunk
        if shown.endswith((b": ", b"] ")):
            os.write(terminal, answers.pop(0).encode() + b"\n" if answers else b"\x04")
except OSError:
    pass
sys.stdout.buffer.write(shown)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
