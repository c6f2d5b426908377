"""What the driver tells the actors about where they run."""

import sys
from typing import NamedTuple


class Site(NamedTuple):
    """What the driver knows about where the actors run."""

    users_folders: list[str]
    is_private: bool  # this Ray was started for the run,
    is_local: bool  # or at least by the same program

    def put_path_in_order(self) -> None:
        """Ray puts the driver's folders first, where a user's strategies.py would hide ours."""
        sys.path.sort(key=lambda place: place in self.users_folders)
