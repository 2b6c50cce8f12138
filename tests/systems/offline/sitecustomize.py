"""On PYTHONPATH, stops a process from looking up any host but loopback, and notes the attempt."""

import os
import sys


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        with open(os.environ["HOSTS_TRIED"], "a") as log:
            print(arguments[0], file=log)
        raise OSError("the tests are offline")


sys.addaudithook(refuse_other_hosts)
