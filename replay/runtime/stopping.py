"""Ends a command promptly and cleanly on Ctrl-C, SIGTERM and SIGHUP."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from replay.runtime.scratch import remove_temporary_folders

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_GRACE_SECONDS = 1.0


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Each signal unwinds the stack. A signal that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as undo:
        heard, told = socket.socketpair()
        undo.enter_context(told).setblocking(False)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(told.fileno()))
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                before = signal.signal(number, lambda number, _: sys.exit(128 + number))
                undo.callback(signal.signal, number, before)
        threading.Thread(target=_watch, args=[heard], daemon=True).start()
        yield


def _watch(heard: socket.socket) -> None:
    """Python runs no handler until compiled code returns, which may be minutes away."""
    with heard:
        while number := heard.recv(1):
            if number[0] in _SIGNALS:
                time.sleep(_GRACE_SECONDS)
                remove_temporary_folders()
                if os.isatty(2):
                    os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
                os._exit(128 + number[0])
