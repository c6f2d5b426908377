"""Ask and tell over any store: replay, the proposer and the gate. It needs no folder.

May import: journal, spec.
"""
