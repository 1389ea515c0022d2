"""Engines that go wrong on purpose: `gtp_engines.py FAULT` fails at its first genmove."""

import sys
import time

REPLIES = {
    "illegal": "= A1",
    "nonsense": "= Z99",
    "resign": "= resign",
    "refuse": "? no",
    "pass": "= pass",
}

if __name__ == "__main__":
    for line in sys.stdin:
        if not line.startswith("genmove"):
            print("=\n", flush=True)
        elif sys.argv[1] == "hang":
            time.sleep(600)
        elif sys.argv[1] == "die":
            sys.exit(1)
        elif sys.argv[1] == "babble":
            print("= " + "x" * 200_000, flush=True)
        else:
            print(f"{REPLIES[sys.argv[1]]}\n", flush=True)
