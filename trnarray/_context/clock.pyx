"""The clock of the profiles, compiled so that it adds little to what it measures.

`clock.pyi` describes it.
"""

cimport cython
from cpython.contextvars cimport get_value
from cpython.object cimport PyObject_Call

import threading
import time

from .context import CONTEXT as _CONTEXT


@cython.final
cdef class Account:
    cdef tuple counters  # Those of a profile that the time is added to.

    def __init__(self, *counters):
        self.counters = counters


@cython.final
cdef class Hand:
    cdef Account account
    cdef double since


cdef Account outside = Account(), host = Account("modelled_seconds", "host_seconds")
cdef Account planning = Account("planning_seconds"), uncounted = Account("_uncounted_seconds")
cdef object CONTEXT = _CONTEXT, now = time.perf_counter, local = threading.local()
OUTSIDE, HOST, PLANNING, UNCOUNTED = outside, host, planning, uncounted


cdef Hand this_threads():
    cdef Hand hand = getattr(local, "hand", None)
    if hand is None:
        hand = local.hand = Hand()
        hand.account = outside
    return hand


cdef int add(Account account, double seconds) except -1:
    for collected in get_value(CONTEXT).profiles:
        for name in account.counters:
            setattr(collected, name, getattr(collected, name) + seconds)
    return 0


cdef int charge(Hand hand, Account account) except -1:
    cdef double elapsed = <double>now() - hand.since
    if account is planning and get_value(CONTEXT).settings.get("cold"):  # A first run pays for it.
        account = host
    add(account, elapsed)
    hand.since = now()  # Without a profile there would be no charging to pay for.
    return 0


def settle(Account account not None=host):
    hand = this_threads()
    if hand.account is host:
        charge(hand, account)


def count_alone(work, list operands, dict params):
    hand, given = this_threads(), tuple(operands)
    if hand.account is not host:
        return PyObject_Call(work, given, params)
    hand.account = uncounted
    cdef double start = now()
    result = PyObject_Call(work, given, params)
    cdef double elapsed = <double>now() - start
    add(host, elapsed)
    add(uncounted, -elapsed)
    return result


@cython.final
cdef class counted_as:
    cdef Account inner, outer

    def __init__(self, Account account not None):
        self.inner = account

    def __enter__(self):
        if get_value(CONTEXT).profiles:
            hand = this_threads()
            if hand.account is outside or hand.account is host:
                charge(hand, hand.account)
                self.outer, hand.account = hand.account, self.inner

    def __exit__(self, kind, error, traceback):
        if self.outer is not None:
            hand = this_threads()
            inner, hand.account = hand.account, self.outer
            charge(hand, inner)
