"""What every kind of store must do. A subclass gives the fixture `store`, and sets the
environment so that `open_store` opens the same one again."""

import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sparring.core.errors import SparringError
from sparring.infra.store.base import Busy
from sparring.infra.store.opening import open_store

HOLD_LOCK = """
from sparring.infra.store.opening import open_store
with open_store().lock("a", 0, ""):
    print("held", flush=True)
    input()
"""


class StoreSuite:
    def test_a_linked_object_outlives_its_source_and_is_replaced_apart_from_it(self, store):
        store.put("a/part", b"first")
        assert store.link("a/part", "b/part") and store.link("a/part", "c/part")
        store.put("c/part", b"second")
        assert store.get("a/part") == b"first"
        store.delete("a")
        assert (store.get("b/part"), store.get("c/part")) == (b"first", b"second")
        assert not store.link("a/part", "d/part")

    @pytest.mark.parametrize("seed", range(3))
    def test_behaves_as_a_dict_does(self, store, seed):
        rng, held = np.random.default_rng(seed), {}
        # One name begins another, and some must be escaped in an address.
        names = ["a", "a-b", "é +%2F&"]

        def under(prefix):
            return sorted(key for key in held if key.startswith(f"{prefix}/"))

        for _ in range(25):
            here, there = rng.permutation([f"top/{name}" for name in names])[:2].tolist()
            if (choice := rng.random()) < 0.65:
                key = f"{here}/{rng.choice(['', 'deep/'])}{rng.choice(names)}.bin"
                store.put(key, data := rng.bytes(rng.choice([0, 1, 3000])))
                held[key] = data
            elif choice < 0.8:
                store.delete(here)
                held = {k: v for k, v in held.items() if k not in under(here)}
            else:
                store.move(here, there)
                moved = {there + k.removeprefix(here): held.pop(k) for k in under(here)}
                held = {k: v for k, v in held.items() if not moved or k not in under(there)} | moved
            assert store.keys("top") == under("top")
            assert store.folders("top") == sorted({key.split("/")[1] for key in held})
            assert store.size(here) == sum(len(held[key]) for key in under(here))
        assert {key: store.get(key) for key in held} == held
        assert store.get("top/a/missing") is None

    def test_more_keys_than_one_page_holds(self, store):
        keys = [f"many/{number:04}" for number in range(1005)]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda key: store.put(key, b"x"), keys))
        assert (store.keys("many"), store.size("many")) == (keys, 1005)
        store.delete("many")
        assert store.keys("many") == []

    def test_listing_outlives_deletions(self, store):
        for number in range(60):
            store.put(f"busy/{number}/a", b"")
        with ThreadPoolExecutor(1) as thread:
            deleting = thread.submit(lambda: [store.delete(f"busy/{n}") for n in range(60)])
            while store.keys("busy") and not deleting.done():
                pass
        assert (len(deleting.result()), store.keys("busy")) == (60, [])

    def test_large_object_reaches_a_worker_whole(self, store):
        store.put("large/object", data := np.random.default_rng(0).bytes(65 << 20))
        assert pickle.loads(pickle.dumps(store)).get("large/object") == data

    @pytest.mark.parametrize("key", ["", "/a", "a/../b", "a//b", "a/."])
    def test_key_cannot_leave_the_store(self, store, key):
        for use in (store.get, store.delete, store.keys, lambda key: store.put(key, b"")):
            with pytest.raises(SparringError, match="is not a key"):
                use(key)

    def test_lock_has_one_holder_at_a_time(self, store):
        together, turns = threading.Barrier(8), []

        def take_a_turn(name):
            own = open_store()
            together.wait()
            with own.lock("a", 60, ""):
                turns.append(name)
                time.sleep(0.05)
                own.confirm_locks()
                turns.append(name)

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(take_a_turn, range(8)))
        assert turns[::2] == turns[1::2]
        assert (len(turns), store.is_locked("a")) == (16, False)

    def test_lock_of_a_killed_process_is_free_at_once(self, store):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-P", "-c", HOLD_LOCK], **pipes) as holder:
            assert holder.stdout.readline() == b"held\n"
            assert (store.is_locked("a"), store.is_locked("b")) == (True, False)
            with pytest.raises(Busy, match="It is taken"), store.lock("a", 0, "It is taken."):
                pass
            holder.kill()
            holder.wait()
        assert not store.is_locked("a")
        with store.lock("a", 0, ""):
            assert open_store().is_locked("a")
