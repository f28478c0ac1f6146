"""Runs a command on a terminal of its own, and hangs up once the terminal has shown some text.

Usage: on_terminal.py TEXT COMMAND...

It prints "hung up", and when the command has ended, its exit status or minus its signal. The end of
standard input sends the command SIGTERM.
"""

import fcntl
import os
import pty
import signal
import struct
import sys
import termios
import threading

text, *command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 120, 0, 0))
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm"})


def stop_at_end_of_input() -> None:
    while os.read(0, 1):
        pass
    os.kill(child, signal.SIGTERM)


threading.Thread(target=stop_at_end_of_input, daemon=True).start()
shown = b""
while text.encode() not in shown:
    shown += os.read(terminal, 4096)
os.close(terminal)
print("hung up", flush=True)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
