"""The state of a long campaign at one record, from which a command loads only what it needs.

May import: the rest of journal, but for the store. The records can always rebuild a snapshot.
"""
